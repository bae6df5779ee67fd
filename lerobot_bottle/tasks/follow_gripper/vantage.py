"""How often the fingertip could be seen at best: from each of many places that the camera can reach."""

from itertools import batched

import mujoco
import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions
from lerobot_bottle.tasks.follow_gripper.task import FINGERTIP_M, SUBJECT_GROUP, FollowGripper

PLACES = 600

_EPISODES, _EVERY, _WORLDS = 256, 10, 64


def _places(model: mujoco.MjModel) -> np.ndarray:
    """Of the lens, in random poses that touch nothing, on the subject's side of the base."""
    data, random, places = mujoco.MjData(model), np.random.default_rng(0), list[np.ndarray]()
    while len(places) < PLACES:
        data.qpos[: len(SO101.joints)] = random.uniform(SO101.low_rad, SO101.high_rad)
        mujoco.mj_fwdPosition(model, data)
        if not data.ncon and data.site("lens").xpos[0] > 0:
            places.append(data.site("lens").xpos.copy())
    return np.array(places)


def survey(options: FollowGripperOptions, seeds: range) -> tuple[np.ndarray, np.ndarray]:
    """The places, and for each the share of moments in which neither the subject nor the table hides its fingertip."""
    seeds = seeds[:_EPISODES]
    task = FollowGripper(options, min(_WORLDS, len(seeds)))
    places, clear, moments = _places(task.batch.model), np.zeros(PLACES), 0
    origins, hits_m = np.tile(places, (task.worlds, 1, 1)), np.zeros((task.worlds, PLACES))
    groups = np.isin(np.arange(6), (0, SUBJECT_GROUP)).astype(np.uint8)
    for batch in batched(seeds, task.worlds):
        task.reset(np.array(batch))
        for step in range(task.max_steps):
            task.step(np.zeros_like(task.target))
            if step % _EVERY == 0:
                way = task.tip_position[:, None] - origins
                distance_m = np.linalg.norm(way, axis=2)
                task.batch.rays(origins, way / distance_m[:, :, None], hits_m, geomgroup=groups)
                clear += ((hits_m < 0) | (hits_m >= distance_m - FINGERTIP_M))[: len(batch)].sum(axis=0)
                moments += len(batch)
    return places, clear / moments
