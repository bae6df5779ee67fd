"""The cup and the vessel: solid to the arm and the table, and hollow to beads and cameras."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.cartesian import unit
from lerobot_bottle.sim.model import DRAWN

BEAD_BIT = 4
WALL_M, FLOOR_M = 0.0025, 0.004

_STAVES = 12


@dataclass(frozen=True)
class Pot:
    """An open cylinder, whose body has its origin halfway up."""

    name: str
    radius_m: float
    height_m: float
    mass_kg: float

    @property
    def inner_m(self) -> float:
        return self.radius_m - WALL_M

    @property
    def depth_m(self) -> float:
        return self.height_m - FLOOR_M

    @property
    def area_m2(self) -> float:
        return np.pi * self.inner_m**2

    def add_to(self, spec: mujoco.MjSpec, holds_beads: bool) -> None:
        shape, half_m = mujoco.mjtGeom, self.height_m / 2
        spec.add_material(name=self.name)
        body = spec.worldbody.add_body(name=self.name, pos=[0.5, 4 * self.radius_m, half_m])
        body.add_freejoint(name=self.name)
        body.add_site(name=self.name, group=3)
        solid = {"size": [self.radius_m, half_m, 0], "mass": self.mass_kg, "friction": [0.4, 0.005, 0], "group": 3}
        body.add_geom(name=self.name, type=shape.mjGEOM_CYLINDER, **solid)
        self._add_shell(body, 0, 0, DRAWN | {"material": self.name})
        if holds_beads:  # A falling bead could cross a thin shell within one physics step.
            self._add_shell(body, 0.004, 0.025, {"group": 3, "contype": BEAD_BIT, "conaffinity": 0, "density": 0})

    def _add_shell(self, body: mujoco.MjsBody, wider_m: float, deeper_m: float, kind: dict[str, Any]) -> None:
        """The floor and a ring of staves, which are so much thicker outwards and downwards than the real ones."""
        shape, half_m, wall_m = mujoco.mjtGeom, (self.height_m + deeper_m) / 2, WALL_M + wider_m
        floor_m = (FLOOR_M + deeper_m) / 2
        place = [0, 0, FLOOR_M - floor_m - self.height_m / 2]
        body.add_geom(type=shape.mjGEOM_CYLINDER, size=[self.radius_m + wider_m, floor_m, 0], pos=place, **kind)
        for angle in np.linspace(0, 2 * np.pi, _STAVES, endpoint=False):
            body.add_geom(
                type=shape.mjGEOM_BOX,
                pos=[*(self.inner_m + wall_m / 2) * np.array([np.cos(angle), np.sin(angle)]), -deeper_m / 2],
                euler=[0, 0, np.degrees(angle)],
                size=[wall_m / 2, self.radius_m * np.tan(np.pi / _STAVES), half_m],
                **kind,
            )


CUP, VESSEL = Pot("cup", 0.035, 0.1, 0.1), Pot("vessel", 0.06, 0.07, 0.4)


class Pots:
    """Where each world's pot is."""

    def __init__(self, batch: Batch, pot: Pot) -> None:
        self.pot, joint = pot, batch.joint(pot.name)
        self.pose, self.position, self.velocity, self._spin = joint.qpos, joint.qpos[:, :3], *np.split(joint.qvel, 2, 1)
        self.rotation = batch.site(pot.name).xmat.reshape(-1, 3, 3)
        self.axis = self.rotation[:, :, 2]

    def stand(self, worlds: np.ndarray, xy: np.ndarray) -> None:
        self.position[worlds] = np.pad(xy, [(0, 0), (0, 1)], constant_values=self.pot.height_m / 2)

    def tilt_rad(self) -> np.ndarray:
        return np.arccos(self.axis[:, 2].clip(-1, 1))

    def clearance_m(self) -> np.ndarray:
        tilt_rad = self.tilt_rad()
        return (
            self.position[:, 2]
            - self.pot.height_m / 2 * np.abs(np.cos(tilt_rad))
            - self.pot.radius_m * np.sin(tilt_rad)
        )

    def velocity_at(self, point: np.ndarray) -> np.ndarray:
        return self.velocity + np.cross(np.matvec(self.rotation, self._spin), point - self.position)


def rim_point(position: np.ndarray, axis: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """The point of the cup's rim that lies furthest in a direction."""
    across = towards - np.vecdot(towards, axis)[:, None] * axis
    return position + CUP.height_m / 2 * axis + CUP.inner_m * unit(across)
