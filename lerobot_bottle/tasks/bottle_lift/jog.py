"""The SO-101's jaws moved by keys, level and with the camera on top."""

from queue import SimpleQueue

import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.ik import InverseKinematics
from lerobot_bottle.sim.model import robot_spec
from lerobot_bottle.tasks.task import Task

KEYS = {
    "w": ("out", (0.01, 0, 0, 0)),
    "s": ("in", (-0.01, 0, 0, 0)),
    "a": ("left", (0, 0.025, 0, 0)),
    "d": ("right", (0, -0.025, 0, 0)),
    "e": ("up", (0, 0, 0.01, 0)),
    "c": ("down", (0, 0, -0.01, 0)),
    "o": ("open", (0, 0, 0, 2)),
    "p": ("close", (0, 0, 0, -2)),
}
"""What each does to the reach in metres, the bearing in radians, the height in metres and the jaw in radians."""

_BOUNDS = np.array([(0.15, -1.4, 0.055, SO101.low_rad[-1]), (0.42, 1.4, 0.32, 1.2)])
_STRIDE_RAD = 0.04


class Jog:
    """A `Script` for one world."""

    def __init__(self, task: Task, pressed: SimpleQueue[str]) -> None:
        self._task, self._pressed, self._tool = task, pressed, task.batch.site("tool").xpos[0]
        self._ik = InverseKinematics(robot_spec(SO101, SO101.servos["7v4"]), 1, "tool", axis=1)

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        x, y, height = self._tool
        self._target_rad = self._goal_rad = self._task.arm.joint_rad.copy()
        self._goal, self._touched = np.array([np.hypot(x, y), np.arctan2(y, x), height, self._goal_rad[0, -1]]), False

    def act(self) -> np.ndarray:
        while not self._pressed.empty():
            if key := KEYS.get(self._pressed.get().lower()):
                self._goal, self._touched = (self._goal + key[1]).clip(*_BOUNDS), True
        if self._touched:
            reach, bearing, height, jaw = self._goal
            position = np.array([[reach * np.cos(bearing), reach * np.sin(bearing), height]])
            self._goal_rad = self._ik.solve(np.array([0]), self._goal_rad, np.zeros((1, 3)), position, np.eye(3)[2:], 3)
            self._goal_rad[:, -1] = jaw
        way = self._goal_rad - self._target_rad
        way[:, :-1] /= max(1, np.abs(way[:, :-1]).max() / _STRIDE_RAD)
        self._target_rad = self._target_rad + way.clip(-_STRIDE_RAD, _STRIDE_RAD)
        return self._task.arm.as_read(self._target_rad)
