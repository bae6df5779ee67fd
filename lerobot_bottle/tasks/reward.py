"""Shaped rewards: named terms, which a task measures and a learner weighs."""

from dataclasses import dataclass

import numpy as np

SUCCESS, FAILURE, EFFORT, JERK = "success", "failure", "effort", "jerk"
"""The terms that the learner measures itself, for every task."""


@dataclass(frozen=True)
class Weight:
    """What a term is worth. It grows from nothing between the two parts of the training in `ramp`."""

    value: float
    ramp: tuple[float, float] = (0, 0)

    def at(self, progress: float) -> float:
        start, end = self.ramp
        return self.value * (1 if progress >= end else 0 if progress <= start else (progress - start) / (end - start))


def gate(error: np.ndarray, width: float) -> np.ndarray:
    """1 at no error, 0.37 at `width`, and smooth. A phase's reward is multiplied by the gate of the one before."""
    return np.exp(-np.square(error / width))
