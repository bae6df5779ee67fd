"""Building MuJoCo models, and per-world changes to them."""

import ctypes
from functools import cache
from pathlib import Path

import mujoco
import numpy as np

from lerobot_bottle.errors import UserError
from lerobot_bottle.robots.robot import Robot, Servo

DRAWN_GROUP = 2
DRAWN = {"group": DRAWN_GROUP, "contype": 0, "conaffinity": 0, "density": 0}
"""The settings of a geom that is only drawn."""
SHOWN = "shown"
"""In the draw for a picture: the values that its task gave after `qpos`."""
# As stiff as the physics step allows: MuJoCo raises the time constant to two of them.
STIFF_SOLREF, STIFF_SOLIMP = (0.001, 1), (0.99, 0.999, 0.001, 0.5, 2)


class ModelFields(dict[str, np.ndarray]):
    """Per-world values of model fields, shaped (worlds, ...). A field starts as the model's when first used."""

    def __init__(self, model: mujoco.MjModel, worlds: int) -> None:
        self.model = model
        self.worlds = worlds

    def __missing__(self, field: str) -> np.ndarray:
        self[field] = getattr(self.model, field)[None].repeat(self.worlds, axis=0)
        return self[field]


@cache
def stop_profiler() -> None:
    """It reads the clock for a tenth of every step. The bindings switch it on, and can only replace its clock."""
    library = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("*mujoco.*"))))
    ctypes.c_void_p.in_dll(library, "mjcb_time").value = None


def robot_spec(robot: Robot, everywhere: Servo | None = None) -> mujoco.MjSpec:
    """The robot's MJCF with its joint limits, its linkage, and its own motors or one kind `everywhere`."""
    spec = mujoco.MjSpec.from_file(str(robot.mjcf))
    for name, low, high, share in zip(robot.joints, robot.low_rad, robot.high_rad, robot.torque_share, strict=True):
        joint, servo = spec.joint(name), everywhere or robot.motors[name]
        joint.range = [low, high] if joint.type == mujoco.mjtJoint.mjJNT_SLIDE else np.degrees([low, high])
        # Back-EMF: at the free speed it takes all of the stall torque.
        joint.damping[0] = servo.stall_torque_nm / servo.free_speed_rad_s
        torque_nm = share * servo.stall_torque_nm
        actuator = spec.add_actuator(
            name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-torque_nm, torque_nm]
        )
        actuator.set_to_position(kp=servo.kp_nm_per_rad, kv=servo.kd_nm_s_per_rad)
        if name in robot.weightless:  # The motor carries that weight, within its torque.
            joint.actgravcomp, joint.actfrcrange = True, [-torque_nm, torque_nm]
    for body in spec.body("base").find_all("body") if robot.weightless else ():
        body.gravcomp = 1
    for follower, (motor, ratio) in robot.linkage.items():
        if motor in robot.joints and follower not in robot.joints:
            link = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=motor)
            link.data[:5], link.solref, link.solimp = [0, ratio, 0, 0, 0], STIFF_SOLREF, STIFF_SOLIMP
    return spec


def _remove_drawn(spec: mujoco.MjSpec, geoms: list[mujoco.MjsGeom]) -> None:
    for geom in geoms:
        if geom.group == DRAWN_GROUP:
            spec.delete(geom)


def physics_model(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile without what is only drawn, which every physics step would otherwise move."""
    spec = spec.copy()
    _remove_drawn(spec, spec.geoms)
    # The compiled bounding boxes of the mid phase would not follow a world's own sizes.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    return spec.compile()


def kinematic_model(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile for poses alone: no contacts, limits or forces."""
    model = spec.compile()
    model.geom_contype[:] = model.geom_conaffinity[:] = 0
    disable = mujoco.mjtDisableBit
    model.opt.disableflags |= disable.mjDSBL_CONSTRAINT | disable.mjDSBL_CONTACT | disable.mjDSBL_ACTUATION
    return model


def draw_pattern(body: mujoco.MjsBody, cells: np.ndarray, cell_m: float, margin: int) -> None:
    """White paper with black where `cells` is zero, centred on the body. Rows go along y, and it is read from -z."""
    centre = np.array([*cells.shape[::-1], 0]) / 2
    drawn = {"type": mujoco.mjtGeom.mjGEOM_BOX, **DRAWN}
    body.add_geom(pos=[0, 0, 1e-4], size=[*(centre[:2] + margin) * cell_m, 5e-5], rgba=[1, 1, 1, 1], **drawn)
    for row, line in enumerate(cells):
        for start, end in np.flatnonzero(np.diff(line == 0, prepend=False, append=False)).reshape(-1, 2):
            middle = (np.array([(start + end) / 2, row + 0.5, 0]) - centre) * cell_m
            size = [(end - start) * cell_m / 2, cell_m / 2, 2e-5]
            body.add_geom(pos=middle, size=size, rgba=[0.05, 0.05, 0.05, 1], **drawn)


def draw_meshes(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Draw the maker's meshes in place of the robot's boxes. Collisions stay as they are."""
    import mujoco_menagerie

    if not robot.menagerie:
        raise UserError(f"There are no meshes for the {robot.name}. Leave out --env.meshes.")
    try:
        maker = mujoco_menagerie.get(robot.menagerie)
        xml = maker.xml(maker.default_model)
    except Exception as error:
        raise UserError(
            f"The maker's meshes could not be fetched ({error}). Connect to the internet once, point MENAGERIE_ROOT "
            "at a copy of MuJoCo Menagerie, or use --env.meshes=false."
        ) from error
    source = mujoco.MjSpec.from_file(str(xml))
    _remove_drawn(spec, spec.body("base").find_all("geom"))
    for geom in source.geoms:
        if geom.group != DRAWN_GROUP:
            continue
        if spec.mesh(geom.meshname) is None:
            spec.add_mesh(name=geom.meshname, file=str(xml.parent / source.meshdir / f"{geom.meshname}.stl"))
        rgba = source.material(geom.material).rgba
        paint = {"rgba": rgba} if rgba[:3].max() < 0.2 else {"material": "robot"}  # Servos stay black.
        spec.body(robot.menagerie_bodies.get(geom.parent.name, geom.parent.name)).add_geom(
            type=geom.type,
            meshname=geom.meshname,
            pos=geom.pos,
            quat=geom.quat,
            group=DRAWN_GROUP,
            contype=0,
            conaffinity=0,
            **paint,
        )
