"""A bottle with body, shoulder, neck and cap, whose size and mass differ by world."""

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.sim.model import DRAWN_GROUP, ModelFields

# Parts of the bottle's height, and of its radius.
CENTRE_OF_MASS = 0.42
_SHOULDER_TOP, _CAP_BOTTOM = 0.84, 0.91
_NECK_RADIUS, _CAP_RADIUS = 0.42, 0.52

# Each part of a quaternion's z axis is a quadratic form in w, x, y and z.
_Z_AXIS = np.zeros((12, 4))
_Z_AXIS[[0, 1, 4, 6, 8, 9, 10, 11], [2, 3, 1, 3, 0, 1, 2, 3]] = 2, 2, -2, 2, 1, -1, -1, 1

TABLE_BIT = 2
"""The contype of what a bottle stands on."""


def _parts(radius: np.ndarray, height: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each geom's radius, and the heights between which it is straight."""
    shoulder, cap_radius = _SHOULDER_TOP * height - radius, _CAP_RADIUS * radius
    return {
        "foot": (radius, 0 * height, shoulder),
        "grip": (radius, radius, shoulder),
        "top": (cap_radius, shoulder, height - cap_radius),
        "body": (radius, 0 * height, shoulder),
        "shoulder": (radius, shoulder, shoulder),
        "neck": (_NECK_RADIUS * radius, shoulder, _CAP_BOTTOM * height),
        "cap": (cap_radius, _CAP_BOTTOM * height, height),
    }


def add_bottle(spec: mujoco.MjSpec) -> None:
    """Add a free body `bottle`, with its origin at its centre of mass. `shape_bottle` gives it its size."""
    for material in ("bottle", "cap"):
        spec.add_material(name=material)
    body = spec.worldbody.add_body(
        name="bottle", pos=[0.34, 0, 0.05], mass=0.1, inertia=[1e-4] * 3, ipos=[0, 0, 0], explicitinertial=True
    )
    body.add_freejoint(name="bottle")
    shape = mujoco.mjtGeom
    # The arm meets capsules and the table a cylinder: those pairs have exact, cheap contacts.
    solid = {"group": 3, "priority": 1, "contype": 0}
    drawn = {"group": DRAWN_GROUP, "contype": 0, "conaffinity": 0}
    geoms = {
        "foot": {"type": shape.mjGEOM_CYLINDER, "conaffinity": TABLE_BIT, **solid},
        "grip": {"type": shape.mjGEOM_CAPSULE, "conaffinity": 1, "condim": 4, **solid},
        "top": {"type": shape.mjGEOM_CAPSULE, "conaffinity": 1, **solid},
        "body": {"type": shape.mjGEOM_CYLINDER, "material": "bottle", **drawn},
        "shoulder": {"type": shape.mjGEOM_SPHERE, "material": "bottle", **drawn},
        "neck": {"type": shape.mjGEOM_CYLINDER, "material": "bottle", **drawn},
        "cap": {"type": shape.mjGEOM_CYLINDER, "material": "cap", **drawn},
    }
    for name, settings in geoms.items():
        # Off-centre, or the compiler would tie the geom to the body's frame and ignore `geom_pos`.
        body.add_geom(name=f"bottle_{name}", size=[0.02, 0.02, 0], pos=[0, 0, 0.01], **settings)


def shape_bottle(
    fields: ModelFields,
    radius: np.ndarray,
    height: np.ndarray,
    mass: np.ndarray,
    friction: np.ndarray,
    raised: np.ndarray | float,
) -> None:
    """Each argument has a value per world, in SI units. The centre of mass is `raised` above its usual height."""
    model = fields.model
    for name, (part_radius, bottom, top) in _parts(radius, height).items():
        geom = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, f"bottle_{name}")
        if geom < 0:  # Only drawn, and this model is for physics.
            continue
        half = np.maximum(top - bottom, 1e-4) / 2
        fields["geom_size"][:, geom, 0], fields["geom_size"][:, geom, 1] = part_radius, half
        fields["geom_pos"][:, geom, 2] = bottom + half - CENTRE_OF_MASS * height - raised
        fields["geom_rbound"][:, geom] = reach = part_radius + half
        # The broad phase goes by this box, and would miss contacts outside the compiled one.
        fields["geom_aabb"][:, geom, 3:] = np.array([part_radius, part_radius, reach]).T
        fields["geom_friction"][:, geom, 0] = friction
        fields["geom_friction"][:, geom, 1] = 0.003 * friction  # Twist, over a patch of 3 mm.
    body = model.body("bottle").id
    across = mass * (3 * radius**2 + (_SHOULDER_TOP * height) ** 2) / 12
    fields["body_mass"][:, body] = mass
    fields["body_inertia"][:, body] = np.array([across, across, mass * radius**2 / 2]).T


class Bottle:
    """Where each world's bottle is. `radius`, `height` and `raised` are live arrays with a value per world."""

    def __init__(self, batch: Batch, radius: np.ndarray, height: np.ndarray, raised: np.ndarray) -> None:
        self.radius, self.height, self.raised = radius, height, raised
        self._joint = batch.joint("bottle")
        self.pose, self._quat, self._lean = self._joint.qpos, self._joint.qpos[:, 3:], self._joint.qpos[:, 4:6]
        self.position, self.velocity = self.pose[:, :3], self._joint.qvel[:, :3]

    def stand(self, worlds: np.ndarray, xy: np.ndarray) -> None:
        self.position[worlds, :2] = xy
        self.position[worlds, 2] = CENTRE_OF_MASS * self.height[worlds] + self.raised[worlds]

    def remove(self, worlds: np.ndarray) -> None:
        """Stand it where no arm reaches it and no camera sees it."""
        self.pose[worlds], self._joint.qvel[worlds] = (0, 0, 0, 1, 0, 0, 0), 0
        self.stand(worlds, np.array([-4.0, 0.0]))

    def axis(self) -> np.ndarray:
        """The unit vector from foot to cap, shaped (worlds, 3)."""
        return np.matvec(np.matvec(_Z_AXIS, self._quat).reshape(-1, 3, 4), self._quat)

    def foot(self) -> np.ndarray:
        return self.position - (CENTRE_OF_MASS * self.height + self.raised)[:, None] * self.axis()

    def clearance_and_tilt(self) -> tuple[np.ndarray, np.ndarray]:
        """The height of the lowest point in metres, and the angle from upright in degrees."""
        cos = np.maximum(1 - 2 * np.vecdot(self._lean, self._lean), -1.0)
        below = np.maximum(CENTRE_OF_MASS * cos, (CENTRE_OF_MASS - 1) * cos) * self.height + self.raised * cos
        return self.position[:, 2] - below - self.radius * np.sqrt(1 - cos * cos), np.degrees(np.arccos(cos))
