"""What the cameraman is told and what its commands mean, in simulation and on real arms alike.

Image coordinates run from -1 to 1, to the right and down. A box is (x, y, size), where the size is the height in those
coordinates of a ball of `SUBJECT_M` about the fingertip.
"""

import numpy as np

from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.tasks.options import Camera

CAMERA = Camera(position=(0, 0.055, -0.06), look_at=(0, 0.055, -1), fovy_deg=45, body="gripper", up=(0, 1, 0))
HALF_VIEW = np.tan(np.radians([30, CAMERA.fovy_deg / 2]))
SUBJECT_M, RANGE_M = 0.1, 2.0
MAX_DELTA_DEG, MAX_SUBJECT_RAD_S, HALF_TURN = 5.0, 3.0, 180.0

_FORGOTTEN_STEPS = 20


def _six(pattern: str) -> list[str]:
    return [pattern.format(servo) for servo in range(1, 7)]


NAMES = [
    *_six("s{}_n"),
    *_six("g{}_n"),
    *(
        "ex",
        "ey",
        "size",
        "vis",
        "last_ex",
        "last_ey",
        "last_size",
        "age_n",
        "ex_star",
        "ey_star",
        "size_star",
        "tof_n",
    ),
    *_six("a{}_prev"),
    *("base_vx_n", "base_vy_n", "base_wz_n"),
    *_six("f{}_n"),
    *_six("fd{}_n"),
]
BOX, SEEN, SHOT = slice(12, 15), 15, slice(20, 23)


def size_at(distance_m: np.ndarray | float) -> np.ndarray:
    """And the other way round: the distance at which the box has a size."""
    return SUBJECT_M / HALF_VIEW[1] / np.maximum(distance_m, 0.05)


def box_of(point: np.ndarray) -> np.ndarray:
    """Of points in the camera's frame: ahead, left and up. One behind it lies far outside the image."""
    centre = -point[:, 1:] / np.maximum(point[:, :1], 1e-3) / HALF_VIEW
    return np.column_stack([centre, size_at(np.linalg.norm(point, axis=1))])


def point_of(box: np.ndarray) -> np.ndarray:
    direction = np.column_stack([np.ones(len(box)), -box[:, :2] * HALF_VIEW])
    return direction * (size_at(box[:, 2]) / np.linalg.norm(direction, axis=1))[:, None]


class Viewfinder:
    """The cameraman's memory, with a row per world.

    Attributes:
        goal: The servos' targets, which the commands add up to.
        command: The last one.
    """

    def __init__(self, worlds: int) -> None:
        self.goal, self.command = np.zeros((2, worlds, len(SO101.joints)))
        self.shot, self._box, self.last_box = np.zeros((3, worlds, 3))
        self._age = np.zeros(worlds)

    def reset(self, worlds: np.ndarray, reading: np.ndarray, shot: np.ndarray) -> None:
        self.goal[worlds], self.shot[worlds], self._age[worlds] = reading, shot, _FORGOTTEN_STEPS
        self.command[worlds] = self._box[worlds] = self.last_box[worlds] = 0

    def obey(self, delta_deg: np.ndarray, worlds: np.ndarray) -> np.ndarray:
        """`worlds` is a mask. Returns the new goals."""
        np.copyto(self.command, delta_deg.clip(-MAX_DELTA_DEG, MAX_DELTA_DEG), where=worlds[:, None])
        np.copyto(self.goal, (self.goal + self.command).clip(*SO101.limits), where=worlds[:, None])
        return self.goal

    def detect(self, box: np.ndarray, seen: np.ndarray, worlds: np.ndarray) -> None:
        np.copyto(self._box, box * seen[:, None], where=worlds[:, None])
        np.copyto(self.last_box, box, where=(worlds & seen)[:, None])
        np.copyto(self._age, np.minimum(self._age + 1, _FORGOTTEN_STEPS) * ~seen, where=worlds)

    def observe(
        self, reading: np.ndarray, range_m: np.ndarray, subject_rad: np.ndarray, subject_rad_s: np.ndarray
    ) -> np.ndarray:
        """The values that `NAMES` names. The base is parked, so its three speeds are zero."""
        own = (reading / HALF_TURN, self.goal / HALF_TURN)
        seen = (self._box, self._age == 0, self.last_box, self._age / _FORGOTTEN_STEPS)
        rest = (self.shot, np.minimum(range_m / RANGE_M, 1), self.command / MAX_DELTA_DEG, np.zeros_like(self.shot))
        other = (subject_rad / np.pi, subject_rad_s / MAX_SUBJECT_RAD_S)
        return np.column_stack([*own, *seen, *rest, *other]).astype(np.float32)
