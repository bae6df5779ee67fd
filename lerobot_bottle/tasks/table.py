"""The table, backdrop and light that every cell has. The table's top is at height zero."""

import mujoco

from lerobot_bottle.sim.model import DRAWN, STIFF_SOLIMP, STIFF_SOLREF
from lerobot_bottle.tasks.bottle import TABLE_BIT


def add_table(spec: mujoco.MjSpec, centre: tuple[float, float], half_size: tuple[float, float]) -> None:
    shape, world = mujoco.mjtGeom, spec.worldbody
    spec.add_material(name="table", texrepeat=[4, 4])
    spec.add_material(name="backdrop", texrepeat=[12, 6])
    world.add_geom(
        name="table",
        type=shape.mjGEOM_PLANE,
        pos=[*centre, 0],
        size=[*half_size, 1],
        material="table",
        contype=1 | TABLE_BIT,
    )
    world.add_geom(name="backdrop", type=shape.mjGEOM_SPHERE, size=[3, 0, 0], material="backdrop", **DRAWN)
    world.add_light(type=mujoco.mjtLightType.mjLIGHT_POINT, pos=[0, 0, 2], ambient=[0.45] * 3)
    spec.visual.headlight.active = False


def harden_contacts(spec: mujoco.MjSpec) -> None:
    """Make contacts as stiff as the physics step allows."""
    # With the default pyramidal cone, a gripped object chatters and works its way out of the jaws.
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    for geom in spec.geoms:
        geom.solref, geom.solimp = STIFF_SOLREF, STIFF_SOLIMP
