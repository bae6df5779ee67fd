"""Shaped rewards: named terms, which a task measures and a learner weighs."""

import numpy as np

SUCCESS, FAILURE, EFFORT, JERK = "success", "failure", "effort", "jerk"
"""The terms that the learner measures itself, for every task."""
LIFT_REWARDS = {"reach": 1.0, "grip": 1.0, "lift": 2.0, SUCCESS: 1.0}
"""A plain reward for any lift, whose terms `LiftTask.lift_rewards` gives."""


def gate(error: np.ndarray, width: float) -> np.ndarray:
    """1 at no error, 0.37 at `width`, and smooth. A phase's reward is multiplied by the gate of the one before."""
    return np.exp(-np.square(error / width))
