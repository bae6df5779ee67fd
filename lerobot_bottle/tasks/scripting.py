"""What scripted experts share."""

from collections.abc import Mapping

import numpy as np

from lerobot_bottle.sim.noise import uniform


def ramp(value: np.ndarray, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
    """From 0 at `low` to 1 at `high`, smoothly."""
    t = np.clip((value - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


class Style(dict[str, np.ndarray]):
    """Each world's way of doing the task: a value from each range, drawn for its episode."""

    def __init__(self, ranges: Mapping[str, tuple[float, float]], worlds: int) -> None:
        super().__init__({name: np.full(worlds, (low + high) / 2) for name, (low, high) in ranges.items()})
        self._ranges = ranges

    def draw(self, worlds: np.ndarray | slice, seeds: np.ndarray) -> None:
        for name, (low, high) in self._ranges.items():
            self[name][worlds] = low + (high - low) * uniform(seeds[worlds], f"expert_{name}")[:, 0]
