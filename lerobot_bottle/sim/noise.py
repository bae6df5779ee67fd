"""Random numbers as a pure function of seed, step and name, for a whole batch at once."""

import zlib
from functools import cache

import numpy as np

_BURST_STEPS, _BURST_CHANCE = 3, 0.7


def _mix(x: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele, Lea and Flood, 2014). NumPy's generators cannot be seeded per array element."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@cache
def stream_keys(name: str, size: int) -> np.ndarray:
    return _mix(np.arange(size, dtype=np.uint64) + np.uint64(zlib.crc32(name.encode()) << 32))


def uniform_from_keys(seeds: np.ndarray, keys: np.ndarray, step: np.ndarray | int = 0) -> np.ndarray:
    """Values in [0, 1), shaped (seeds, keys)."""
    episode = _mix(_mix(seeds.astype(np.uint64)) + np.asarray(step).astype(np.uint64))
    return (_mix(episode[:, None] ^ keys) >> np.uint64(11)) * 2.0**-53


def uniform(seeds: np.ndarray, name: str, size: int = 1, step: np.ndarray | int = 0) -> np.ndarray:
    """Values in [0, 1), shaped (seeds, size)."""
    return uniform_from_keys(seeds, stream_keys(name, size), step)


def bursts(seeds: np.ndarray, step: np.ndarray, size: int, period: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """A few steps of disturbance in most periods: who has one now, and its `size` values from -1 to 1."""
    count, phase = np.divmod(step, period)
    u = uniform(seeds, "shove", 3 + size, count)
    since = phase - (u[:, 0] * (period - _BURST_STEPS)).astype(int)
    active = (u[:, 1] < _BURST_CHANCE) & (since >= 0) & (since < _BURST_STEPS)
    return active, (active * (0.3 + 0.7 * u[:, 2]))[:, None] * (2 * u[:, 3:] - 1)
