"""Intervals and tests for counts of successes."""

from collections.abc import Sequence
from math import ceil, sqrt
from statistics import NormalDist
from typing import Any

ALPHA, POWER = 0.05, 0.8

_Z, _Z_POWER = NormalDist().inv_cdf(1 - ALPHA / 2), NormalDist().inv_cdf(POWER)


def wilson95(successes: int, episodes: int) -> list[float]:
    from scipy.stats import binomtest  # Slow to import, and most commands need it only at their end.

    return [float(end) for end in binomtest(successes, episodes).proportion_ci(method="wilson")]


def paired(first: Sequence[bool], second: Sequence[bool]) -> dict[str, Any]:
    """Two policies' successes on the same episodes. The difference is the first's rate less the second's.

    `episodes_to_settle` is how many would show a difference of the size seen with `POWER` (Connor, 1987). It is None
    where the test has settled it, or where no difference was seen.
    """
    from scipy.stats import binomtest

    pairs, count = list(zip(first, second, strict=True)), len(first)
    both, only_first, only_second, neither = (pairs.count((a, b)) for a in (True, False) for b in (True, False))
    split, difference = only_first + only_second, (only_first - only_second) / count
    p_value = float(binomtest(only_first, split).pvalue) if split else 1.0  # McNemar's exact test
    needed = None
    if difference and p_value >= ALPHA:
        spread = _Z * sqrt(split / count) + _Z_POWER * sqrt(max(0, split / count - difference**2))
        # That formula is for large counts. The exact test needs six episodes that split them, however they fall.
        needed = max(ceil((spread / difference) ** 2), ceil(6 * count / split), count + 1)
    return {
        "episodes": count,
        "table": {"both": both, "only_first": only_first, "only_second": only_second, "neither": neither},
        "difference": difference,
        "difference95": _newcombe95(both, only_first, only_second, neither),
        "p_value": p_value,
        "better": None if p_value >= ALPHA else "first" if difference > 0 else "second",
        "episodes_to_settle": needed,
        "more_episodes": needed and needed - count,
    }


def _newcombe95(both: int, only_first: int, only_second: int, neither: int) -> list[float]:
    """Method 10 of Newcombe (1998): each rate's Wilson interval, combined with their correlation."""
    count = both + only_first + only_second + neither
    wins = (both + only_first, both + only_second)
    margins = wins[0] * (count - wins[0]) * wins[1] * (count - wins[1])
    agreement: float = both * neither - only_first * only_second
    agreement = max(agreement - count / 2, 0) if agreement > 0 else agreement
    correlation = agreement / sqrt(margins) if margins else 0
    (down_a, up_a), (down_b, up_b) = ([abs(end - w / count) for end in wilson95(w, count)] for w in wins)
    down, up = (sqrt(max(0, a * a - 2 * correlation * a * b + b * b)) for a, b in ((down_a, up_b), (up_a, down_b)))
    difference = (wins[0] - wins[1]) / count
    return [difference - down, difference + up]


def behind(successes: int, episodes: int, all_successes: int, all_episodes: int) -> float:
    """The chance that a group of this size has so few of all the successes: Fisher's exact test, one-sided."""
    from scipy.stats import hypergeom

    return float(hypergeom.cdf(successes, all_episodes, all_successes, episodes))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm among them is at most the level used (Holm, 1979)."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = adjusted[place] = min(1.0, max(largest, (len(p_values) - rank) * p_values[place]))
    return adjusted
