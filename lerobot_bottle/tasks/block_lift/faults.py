"""The disturbances of `block_lift`. A stiff arm does not yield to a shove, so they replace its targets."""

import numpy as np

from lerobot_bottle.cartesian import bounded
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.tasks.block_lift import grasp

_NEAR_M = 0.1
_PERIOD_STEPS, _KICK_STEPS, _CLOSING_STEPS = 16, 5, 17
_MOST_KICKS, _CLOSING_SHARE = 4, 0.4
_ASIDE_M, _LEAD_RAD = 0.06, 0.14


class Faults:
    """Once the hand is near the block, it is sent astray a few times. The last time, it may also close on nothing.

    An expert that is left alone is off the block for only a few frames, too few to learn from.
    """

    def __init__(self, worlds: int) -> None:
        self._arrived = np.full(worlds, -1)

    def reset(self, worlds: np.ndarray) -> None:
        self._arrived[worlds] = -1

    def apply(
        self, seeds: np.ndarray, step: np.ndarray, arm: np.ndarray, block_m: np.ndarray, held: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Who is upset now, and the working arm's targets there. All is as if that arm were the left."""
        position, rotation = grasp.ARM.pose(arm[:, :6])
        near = np.linalg.norm((position - block_m)[:, :2], axis=1) < _NEAR_M
        self._arrived = np.where(near & (self._arrived < 0), step, self._arrived)
        count, closes = uniform(seeds, "kicks", 2).T
        last, since = (count * _MOST_KICKS).astype(int), step - self._arrived - _PERIOD_STEPS // 2
        kick = np.minimum(since // _PERIOD_STEPS, last)
        closing = (kick == last) & (closes < _CLOSING_SHARE)
        upset = (self._arrived >= 0) & (since >= 0) & ~held
        upset &= since - kick * _PERIOD_STEPS < np.where(closing, _CLOSING_STEPS, _KICK_STEPS)
        *aside, height, roll, size = uniform(seeds, "kick", 5, kick.clip(0)).T
        above_m = np.where(closing, 0.02 + 0.16 * height, 0.005 + 0.12 * height**2)
        shift = np.column_stack([(2 * np.column_stack(aside) - 1) * _ASIDE_M * (0.4 + 0.6 * size[:, None]), above_m])
        lead_rad = bounded(grasp.ARM.solve(arm[:, :6], block_m + shift, rotation, 2)[0] - arm[:, :6], _LEAD_RAD)
        target = np.column_stack([arm[:, :6] + lead_rad, ~closing])
        target[:, 5] += (2 * roll - 1) * _LEAD_RAD * ~closing
        return upset, target
