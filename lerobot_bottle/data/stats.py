"""Statistics of episodes, in the shapes that LeRobot and audits store."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lerobot_bottle.robots.robot import OPENING

type Stats = dict[str, dict[str, np.ndarray]]

_PERCENTILES = (1, 10, 50, 90, 99)
_PIXELS_A_SIDE = 12
_LIKE_A_DEGREE = {"radian": np.radians(1), "1": np.radians(1), "m": 0.002, OPENING: 0.01}


def like_a_degree(units: Iterable[str]) -> np.ndarray:
    """In each unit, a change that is about as small as one degree of a joint."""
    return np.array([_LIKE_A_DEGREE.get(unit, 1.0) for unit in units])


def feature_stats(values: np.ndarray) -> dict[str, np.ndarray]:
    """Statistics over the rows of `values`, shaped (frames, size)."""
    ordered = np.sort(values.astype(float), axis=0)
    quantiles = {f"q{p:02d}": ordered[round(p / 100 * (len(values) - 1))] for p in _PERCENTILES}
    moments = {"mean": ordered.mean(axis=0), "std": ordered.std(axis=0), "count": np.array([len(values)])}
    return {"min": ordered[0], "max": ordered[-1], **moments, **quantiles}


def sample_pixels(frames: np.ndarray) -> np.ndarray:
    """A coarse grid of each frame, enough for `image_stats`."""
    _, height, width, _ = frames.shape
    return frames[:, :: max(1, height // _PIXELS_A_SIDE), :: max(1, width // _PIXELS_A_SIDE)].copy()


def image_stats(frames: np.ndarray) -> dict[str, np.ndarray]:
    stats = feature_stats(frames.reshape(-1, 3))
    return {**{name: value.reshape(-1, 1, 1) / 255 for name, value in stats.items()}, "count": np.array([len(frames)])}


def histogram(values: np.ndarray, ends: tuple[float, float] | None = None) -> dict[str, Any]:
    counts, edges = np.histogram(np.clip(values, *ends) if ends else values, 10, ends)
    return {"low": float(edges[0]), "high": float(edges[-1]), "counts": counts.tolist()}
