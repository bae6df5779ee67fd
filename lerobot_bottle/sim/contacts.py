"""Contact queries for a whole batch, through MuJoCo's contact sensors."""

import mujoco
import numpy as np
from mjbatch import Batch

_FORCE, _DISTANCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 1 << int(mujoco.mjtConDataField.mjCONDATA_DIST)
_DEEPEST, _NET = 1, 3


def _add(spec: mujoco.MjSpec, name: str, trees: tuple[str, ...], data: int, reduce: int) -> mujoco.MjsSensor:
    sensor = spec.add_sensor(name=name, type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=[data, reduce, 1])
    for side, tree in zip(("obj", "ref"), trees, strict=False):
        # The world's subtree is everything, so it stands for its own geoms alone.
        setattr(sensor, f"{side}type", mujoco.mjtObj.mjOBJ_BODY if tree == "world" else mujoco.mjtObj.mjOBJ_XBODY)
        setattr(sensor, f"{side}name", tree)
    return sensor


def add_force_sensor(spec: mujoco.MjSpec, name: str, tree_a: str, tree_b: str) -> None:
    """The net contact force between two subtrees in the world frame. Read it with `Batch.sensor`."""
    _add(spec, name, (tree_a, tree_b), _FORCE, _NET)


def add_depth_sensor(spec: mujoco.MjSpec, name: str, substeps: int, *trees: str) -> None:
    """The deepest contact between two subtrees, or in the whole scene. Read it with `every_substep`."""
    _add(spec, name, trees, _DISTANCE, _DEEPEST).nsample = substeps


def every_substep(batch: Batch, name: str) -> np.ndarray:
    """A live view of a scalar sensor at each physics step of the last control step, in no order: (worlds, substeps).

    A knock that is over within one control step shows here, and not in `sensordata`.
    """
    sensor = batch.model.sensor(name).id
    samples = batch.model.sensor_history[sensor, 0]
    start = batch.model.sensor_historyadr[sensor] + 2 + samples  # After a user slot, a cursor and the times.
    return batch.bind("history")[:, start : start + samples]


def opposed(force_a: np.ndarray, force_b: np.ndarray, min_force_n: float = 0.05) -> np.ndarray:
    """Whether two forces, each (worlds, 3), both act and are over 120 degrees apart."""
    aa, bb = np.vecdot(force_a, force_a), np.vecdot(force_b, force_b)
    strong = np.minimum(aa, bb) > min_force_n**2
    return strong & (np.vecdot(force_a, force_b) < -0.5 * np.sqrt(aa * bb)) if np.count_nonzero(strong) else strong
