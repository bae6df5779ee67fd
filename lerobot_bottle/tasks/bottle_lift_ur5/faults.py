"""The disturbances of `bottle_lift_ur5`. A stiff arm does not yield to a shove, so they replace its commands."""

import numpy as np

from lerobot_bottle.sim.noise import bursts, uniform

_KINDS = ("none", "empty_closure", "incomplete_closure")
_NONE, _EMPTY, _INCOMPLETE = range(3)
_SHARES = (0.65, 0.85)
_KICK = (0.012, 0.025, 0.022, 0.04, 0.04, 0.05)
_CLOSING_STEPS = 15


class Faults:
    """Kicks on the way in and, in some episodes, one closure that goes wrong."""

    def __init__(self, worlds: int, closures: bool) -> None:
        self._closures = closures
        self._kind, self._began = np.zeros((2, worlds), dtype=int)
        self._chance = np.zeros((3, worlds))

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        kind, *self._chance[:, worlds] = uniform(seeds, "closure_fault", 4).T
        self._kind[worlds], self._began[worlds] = np.digitize(kind, _SHARES) * self._closures, -1

    def labels(self) -> np.ndarray:
        return np.array(_KINDS)[self._kind]

    def apply(
        self, command: np.ndarray, seeds: np.ndarray, step: np.ndarray, distance_m: np.ndarray, held: np.ndarray
    ) -> np.ndarray:
        """Change the commands in place, and say whose. `distance_m` is from the tool to the bottle, seen from above."""
        early, long, aside = self._chance
        empty, incomplete = self._kind == _EMPTY, self._kind == _INCOMPLETE
        due = empty & (distance_m < 0.08 + 0.04 * early) | incomplete & (distance_m < 0.03) & (command[:, 6] < 0.9)
        self._began = np.where(due & (self._began < 0), step, self._began)
        since = step - self._began
        failing = (self._began >= 0) & (since < np.where(empty, _CLOSING_STEPS - 4 + 20 * long, 4 + 8 * long))
        # As a learner that has misjudged would: it stops, closes, and lifts.
        wrong = np.zeros_like(command)
        wrong[:, 1] = incomplete * 0.002 * (aside - 0.5)
        wrong[:, 2] = np.where(empty, 0.012 * (since >= _CLOSING_STEPS), 0.008)
        wrong[:, 6] = np.where(empty, np.maximum(0, 1 - 0.15 * since), 0.8)
        kicked, kick = bursts(seeds, step, len(_KICK), period=20)
        kicked &= ~held & ~failing & (command[:, 6] > 0.9)
        command[:, :6] += kicked[:, None] * kick * _KICK * np.interp(distance_m, (0.02, 0.1), (0.35, 1))[:, None]
        command[failing] = wrong[failing]
        return kicked | failing
