"""The motions that the subject replays. Validation, tests and training each have their own."""

import pkgutil
from functools import cache

import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.follow_gripper.viewfinder import MAX_SUBJECT_RAD_S
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, TEST_SEEDS

CLIP_FPS = 30

_FIRST_SEEDS = (0, TEST_SEEDS.start, FIRST_TRAINING_SEED)
_LIFTS = 48
_SHARES = 8  # Of a dataset's episodes, one in so many is for validation and another for tests.
# Of the pan, the shoulder, the forearm's and the gripper's pitch, the roll and the jaw, in the robot's units.
_SWAY_MIDDLE, _SWAY_REACH = np.array([0, -15, 10, 22, -60, 40]), np.array([55, 50, 25, 33, 80, 40])
_SWAY_HZ, _WAVES = (0.03, 0.35), 3


@cache
def _lifts(first_seed: int) -> list[np.ndarray]:
    task = BottleLiftOptions().make(_LIFTS)
    script = task.make_script()
    task.reset(first_seed + np.arange(_LIFTS))
    script.reset()
    states = []
    while task.running.any():
        states.append(task.agent_pos())
        task.step(script.act())
    return [track[:length] for track, length in zip(np.stack(states, axis=1), task.control_step, strict=True)]


@cache
def _recorded(name: str) -> list[np.ndarray]:
    """Only a named dataset needs LeRobot, so its reader is found when it is used."""
    return pkgutil.resolve_name("lerobot_bottle.data.importing:read_motions")(name, CLIP_FPS)


def _clips(name: str, split: int) -> list[np.ndarray]:
    if not name:
        return _lifts(_FIRST_SEEDS[split])
    every = _recorded(name)
    own = [clip for index, clip in enumerate(every) if min(index % _SHARES, 2) == split]
    return own if len(every) >= _SHARES else every


def _sway(seeds: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    hertz, phase, weight = uniform(seeds, "sway", 3 * _WAVES * 6).reshape(-1, 3, 1, _WAVES, 6).swapaxes(0, 1)
    waves = np.sin(2 * np.pi * (np.interp(hertz, (0, 1), _SWAY_HZ) * seconds[:, :, None, None] + phase))
    pose = _SWAY_MIDDLE + _SWAY_REACH * (weight * waves).sum(axis=2) / weight.sum(axis=2)
    pose[:, :, 2:4] = np.diff(pose[:, :, 1:4], axis=2)
    return pose


def motions(name: str, seeds: np.ndarray, time_scale: np.ndarray, steps: int, fps: int) -> np.ndarray:
    """Joint angles in radians, shaped (seeds, steps, joints). Without a dataset, half are lifts and half sways."""
    kind, which, start, mirror = uniform(seeds, "subject", 4).T
    seconds = time_scale[:, None] * np.arange(steps) / fps
    poses = _sway(seeds, seconds)
    for row in np.flatnonzero((kind < 0.5) | bool(name)):
        clips = _clips(name, int(np.searchsorted(_FIRST_SEEDS, seeds[row], side="right")) - 1)
        clip = clips[int(which[row] * len(clips))]
        last = len(clip) - 1
        # There and back again, so that a short clip has no jump.
        frames = last - np.abs((2 * last * start[row] + CLIP_FPS * seconds[row]) % (2 * last) - last)
        before, part = np.minimum(frames.astype(int), last - 1), frames[:, None]
        poses[row] = clip[before] + (part - before[:, None]) * (clip[before + 1] - clip[before])
    poses[mirror < 0.5, :, 0] *= -1
    joint_rad, stride = SO101.to_rad(poses).clip(SO101.low_rad, SO101.high_rad), MAX_SUBJECT_RAD_S / fps
    while (np.abs(change := np.diff(joint_rad, axis=1)) > stride + 1e-9).any():
        joint_rad[:, 1:] = joint_rad[:, :-1] + change.clip(-stride, stride)
    return joint_rad
