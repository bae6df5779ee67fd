"""The disturbances of `cup_pour`: someone pushes the cup away, or it slips from the jaws."""

import numpy as np

from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.tasks.cup_pour.views import Seen

_KINDS = ("none", "moved", "moved_at_the_grasp", "slipped")
_NONE, _MOVED, _MOVED_LATE, _SLIPPED = range(4)
_OPEN_STEPS = 5
_SLIP_HEIGHT_M = 0.012


class Upsets:
    """At most one in an episode. The four kinds are equally likely."""

    def __init__(self, worlds: int) -> None:
        self._kind, self._began = np.zeros((2, worlds), dtype=int)
        self._chance = np.zeros((3, worlds))

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        kind, *self._chance[:, worlds] = uniform(seeds, "upset", 4).T
        self._kind[worlds], self._began[worlds] = kind * len(_KINDS), -1

    def labels(self) -> np.ndarray:
        return np.array(_KINDS)[self._kind]

    def apply(self, command: np.ndarray, step: np.ndarray, seen: Seen) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Open the jaws in `command` where need be.

        Returns who is upset now, how far each cup is to slide in this step, and at what angle to the jaws' way in.
        """
        when, far, aside = self._chance
        miss_m, kind = seen.size("to_grasp"), self._kind
        due = (kind == _MOVED) & (miss_m < 0.06 + 0.06 * when)
        due |= (kind == _MOVED_LATE) & (miss_m < 0.02) & (command[:, -1] < 0.85)
        due |= (kind == _SLIPPED) & seen.held & (seen["cup_clearance"] > _SLIP_HEIGHT_M)
        due &= self._began < 0
        self._began = np.where(due, step, self._began)
        upset = (self._began >= 0) & (step - self._began < _OPEN_STEPS)
        command[upset, -1] = 1
        # From between the jaws, it can only leave straight ahead.
        return (
            upset,
            (upset & (kind != _SLIPPED)) * (0.04 + 0.04 * far) / _OPEN_STEPS,
            (kind == _MOVED) * 2.4 * (aside - 0.5),
        )
