"""Habits of a demonstrator that succeed all the same, and that a policy learns badly.

Arrays are in steps that are about as small as a degree, whatever each joint's unit.
"""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

_SIDES = ("left_", "right_")
_DRIFT_DEG = 5.0
_MIN_EPISODES, _MIN_GAP_DEG, _MIN_SHARE = 10, 20.0, 0.25


def idle_drift(names: list[str], states: list[np.ndarray]) -> tuple[dict[str, float], list[str]] | None:
    """For two arms: how far the one that moves less in an episode gets from its start, and what to say of that."""
    arms = [[i for i, name in enumerate(names) if name.startswith(side) and "gripper" not in name] for side in _SIDES]
    if not all(arms):
        return None
    drift = [min(np.abs(state[:, arm] - state[0, arm]).max() for arm in arms) for state in states]
    figures = dict(zip(("p50", "p95", "max"), np.percentile(drift, (50, 95, 100)).round(3).tolist(), strict=True))
    drifting = int(np.greater(drift, _DRIFT_DEG).sum())
    note = (
        f"In {drifting} of {len(states)} episodes the idle arm drifts over {_DRIFT_DEG:g} degrees, and up to "
        f"{figures['max']:.0f}. If it is meant to rest, hold it still: a policy copies the drift."
    )
    return figures, [note] * bool(drifting)


def _gap(apart: np.ndarray) -> dict[str, float] | None:
    """Where many pairs agree and many are far apart, with a gap that is wider than the spread of those that agree."""
    if len(apart) < _MIN_EPISODES:
        return None
    apart, few = np.sort(apart), int(np.ceil(_MIN_SHARE * len(apart)))
    stride = max(1, len(apart) // 20)  # So that a few strays do not hide the gap.
    gaps = (apart[stride:] - apart[:-stride])[few - 1 : len(apart) - few - stride + 1]
    near = few + int(gaps.argmax())
    if gaps.max() <= max(_MIN_GAP_DEG, np.percentile(apart[:near], 75)):
        return None
    return {"share": round(1 - near / len(apart), 3), "apart_deg": round(float(np.median(apart[near:])), 1)}


def split_joints(names: list[str], starts: np.ndarray, ends: np.ndarray) -> tuple[dict[str, Any], list[str]]:
    """The joints whose last targets fall into separate modes for like starts, and what to say of them.

    `starts` begin with the joints' first values. Each episode is paired with the one that started most like it, and a
    joint is judged by the pairs in which it moved.
    """
    nearest = KDTree(starts).query(starts, k=2)[1] % len(starts)
    partner = np.where(nearest[:, 0] == np.arange(len(starts)), nearest[:, 1], nearest[:, 0])
    moved, apart = np.abs(ends - starts[:, : len(names)]) > 1, np.abs(ends - ends[partner])
    gaps = {name: _gap(apart[moved[:, joint] | moved[partner, joint], joint]) for joint, name in enumerate(names)}
    found = {name: gap for name, gap in gaps.items() if gap}
    notes = [
        f"For like starts, {name} ends about {split['apart_deg']:.0f} degrees apart in {split['share']:.0%} of pairs. "
        "Always choose the same one among equivalent poses: a policy averages them."
        for name, split in found.items()
    ]
    return found, notes
