"""Which target may be sent next. Poses are in the arm's readings, with the gripper last."""

from dataclasses import dataclass, replace

import numpy as np

from lerobot_bottle.sim.kinematics import Kinematics

_BISECTIONS = 6
_LINKS, _LINKS_AND_JAW = (0, 1, 1, 1, 1, 0), (0, 1, 1, 1, 1, 1)


@dataclass(frozen=True)
class Limits:
    kinematics: Kinematics
    low: np.ndarray
    high: np.ndarray
    floor_m: float
    max_step: float

    def admitting(self, pose: np.ndarray) -> "Limits":
        """Widened just enough for a pose that the arm is known to rest in."""
        floor_m = min(self.floor_m, self.kinematics.clearance_m(pose) - 0.005)
        return replace(self, low=np.minimum(self.low, pose), high=np.maximum(self.high, pose), floor_m=floor_m)

    def next_target(self, wanted: np.ndarray, present: np.ndarray, last: np.ndarray, stride: float) -> np.ndarray:
        """As near to `wanted` as is safe, and within `stride` of the `last` target.

        From outside a window or below the floor, it never leads further out.
        """
        target = wanted.clip(self.low, self.high).clip(present - self.max_step, present + self.max_step)
        target = target.clip(np.minimum(self.low, last), np.maximum(self.high, last)).clip(last - stride, last + stride)
        floor_m = min(self.floor_m, self.kinematics.clearance_m(last) - 1e-9)
        if self.kinematics.clearance_m(target) >= floor_m:
            return target
        # The pan may go on, and the jaw too unless it is what would dip.
        halts = (np.where(joints, last, target) for joints in (_LINKS, _LINKS_AND_JAW))
        safe, unsafe = next((pose for pose in halts if self.kinematics.clearance_m(pose) >= floor_m), last), target
        for _ in range(_BISECTIONS):
            middle = (safe + unsafe) / 2
            safe, unsafe = (middle, unsafe) if self.kinematics.clearance_m(middle) >= floor_m else (safe, middle)
        return safe
