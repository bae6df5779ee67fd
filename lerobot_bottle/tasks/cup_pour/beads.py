"""Contents as rigid bodies, to check the liquid against. They weigh as much, and heap about as high."""

import mujoco
import numpy as np
from mjbatch import Batch

from lerobot_bottle.sim.model import ModelFields
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.bottle import TABLE_BIT
from lerobot_bottle.tasks.cup_pour.liquid import CAPACITY_M3, COLOR, DENSITY_KG_M3
from lerobot_bottle.tasks.cup_pour.vessels import BEAD_BIT, CUP, FLOOR_M, VESSEL, Pots

_LAYERS, _RING = 4, 7
COUNT = _LAYERS * (_RING + 1)

_LARGEST_M = 0.0098  # Seven of these fit round the cup's wall.
_ANGLES = np.linspace(0, 2 * np.pi, _RING, endpoint=False)


def _radius_m(draw: Draw) -> np.ndarray:
    return np.minimum(_LARGEST_M, 0.0096 * np.cbrt(draw["fill"] / 0.8))


class Beads:
    """Attribute `shares` is as the liquid's. A bead in the air still counts as the cup's."""

    @staticmethod
    def add_to(spec: mujoco.MjSpec) -> None:
        for index in range(COUNT):
            body = spec.worldbody.add_body(name=f"bead{index}")
            for axis in np.eye(3):  # With no friction nothing turns them, so they need only slide.
                body.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, armature=0)
            meets = {"contype": BEAD_BIT, "conaffinity": BEAD_BIT | TABLE_BIT, "condim": 1, "priority": 1}
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[_LARGEST_M, 0, 0], rgba=COLOR, density=1000, **meets)

    def __init__(self, batch: Batch, cup: Pots, vessel: Pots, draw: Draw, period_s: float) -> None:
        self._cup, self._vessel, self._draw = cup, vessel, draw
        self._qpos = batch.bind("qpos")[:, -3 * COUNT :]
        self.shares = np.zeros((batch.num_sims, 3))

    def reset(self, worlds: np.ndarray) -> None:
        radius_m = _radius_m(self._draw)[worlds, :, None]
        angles = _ANGLES + np.arange(_LAYERS)[:, None] * np.pi / _RING
        flat = np.pad(np.stack([np.cos(angles), np.sin(angles)], axis=2), [(0, 0), (0, 1), (0, 1)]).reshape(COUNT, 3)
        layer = np.arange(COUNT)[:, None] // (_RING + 1)
        upward = (FLOOR_M - CUP.height_m / 2 + (2.01 * layer + 1) * radius_m) * (0, 0, 1)
        places = self._cup.position[worlds, None] + flat * (CUP.inner_m - radius_m) + upward
        self._qpos[worlds], self.shares[worlds] = places.reshape(len(worlds), -1), (1, 0, 0)

    def update(self, stepped: np.ndarray) -> None:
        places = self._qpos.reshape(len(self._qpos), COUNT, 3)

        def inside(pots: Pots, above_m: float = 0) -> np.ndarray:
            x, y, z = np.moveaxis((places - pots.position[:, None]) @ pots.rotation, 2, 0)
            return (np.hypot(x, y) < pots.pot.radius_m) & (np.abs(z - above_m / 2) < (pots.pot.height_m + above_m) / 2)

        free = ~inside(self._cup, above_m=0.02)
        caught = free & inside(self._vessel)
        spilled = free & ~caught & (places[:, :, 2] < VESSEL.height_m / 2)
        self.shares[stepped] = np.stack([~caught & ~spilled, caught, spilled], axis=1).mean(axis=2)[stepped]

    def shown(self) -> np.ndarray:
        return self.shares[:, :0]

    @staticmethod
    def shape(fields: ModelFields, draw: Draw) -> None:
        first = fields.model.body("bead0")
        fields["geom_size"][:, first.geomadr[0] :, 0] = _radius_m(draw)
        fields["body_mass"][:, first.id :] = DENSITY_KG_M3 * CAPACITY_M3 * draw["fill"] / COUNT
