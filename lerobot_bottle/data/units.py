"""What the joint values of a recorded SO-100 or SO-101 mean, and the same values in our units."""

import numpy as np

from lerobot_bottle.errors import UserError, require_choice
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import DEG_PER_TICK, LAST_TICK, Calibration

DEGREES, PERCENT, OLD_DEGREES, RADIANS = UNITS = ("degrees", "percent", "old_degrees", "radians")

_OLD_DEG_PER_TICK = 360 / 4096
_MIN_DISTINCT, _TICK_TOLERANCE = 20, 0.005
_PAST_RANGE_DEG = 5.0
_OLD_ONLY_DEG = 135.0
_MAX_RAD = 6.3
_NEEDS_CALIBRATION = (
    "Values from -100 to 100 are parts of one arm's ranges, so they need --calibration with that follower's file, "
    "usually under ~/.cache/huggingface/lerobot/calibration/robots."
)


def _whole(ticks: np.ndarray) -> bool:
    """Whether there are enough distinct values to tell, and every joint's are a whole number of ticks apart."""
    steps = np.concatenate([np.unique(joint) - joint[0] for joint in ticks[:, :-1].T])
    return len(steps) >= _MIN_DISTINCT and bool(np.mean(np.abs(steps - np.rint(steps)) < _TICK_TOLERANCE) > 0.98)


def _percent_spans(state: np.ndarray) -> dict[str, int]:
    """Each moving joint's range in ticks, if the readings of all of them are whole ticks in percent of one."""
    spans, found = np.arange(1000, LAST_TICK + 1), {}
    for joint, readings in zip(SO101.joints[:-1], state.T, strict=False):
        if len(distinct := np.unique(readings)) >= _MIN_DISTINCT:
            ticks = np.outer(spans, distinct[:200] + 100) / 200
            fits = np.abs(ticks - np.rint(ticks)).max(axis=1) < _TICK_TOLERANCE
            if not fits.any() or np.abs(distinct).max() > 100.001:
                return {}
            found[joint] = int(spans[fits][0])
    return found


def settle_units(state: np.ndarray, stated: str, calibration: Calibration | None) -> tuple[str, str]:
    """The units of `state`, shaped (frames, joints), and why. `stated` is the user's word, or empty.

    A driver's readings are whole encoder ticks, whose size differs by unit. So real data mostly tell their own.
    """
    require_choice("--units", stated or DEGREES, UNITS)
    state = state.astype(float)
    largest = np.abs(state[:, :-1]).max()
    by_ticks = {DEGREES: state / DEG_PER_TICK, OLD_DEGREES: state / _OLD_DEG_PER_TICK}
    if calibration:
        by_ticks[PERCENT] = calibration.to_ticks(state, percent=True)
    stepped = [units for units, ticks in by_ticks.items() if _whole(ticks)]
    if not stepped and (spans := _percent_spans(state)):
        whose = "but not those in --calibration, which is another arm's or a later one" if calibration else ""
        found = ", ".join(f"{joint} {span}" for joint, span in spans.items())
        raise UserError(
            f"The joints are in percent of these ranges in ticks: {found}{whose and ', '}{whose}. {_NEEDS_CALIBRATION}"
        )
    possible = stepped or _within_range(state, calibration)
    why = "the readings step by whole encoder ticks" if stepped else f"the readings reach {largest:.1f}"
    if stated and stated not in (stepped or [*possible, DEGREES, OLD_DEGREES]):
        raise UserError(f"The joints are not in {stated}: {why}, as in {' or '.join(possible)}. Leave out --units.")
    if not stated and len(possible) > 1:
        fits = "the ranges in --calibration either, so check that it is this arm's" if calibration else "any other way"
        raise UserError(
            f"The joints could be in {' or '.join(possible)}: {why}, and their steps match neither the encoder's "
            f"degrees nor {fits}. Say which with --units. {'' if calibration else _NEEDS_CALIBRATION}"
        )
    units = stated or possible[0]
    if units == PERCENT and not calibration:
        raise UserError(_NEEDS_CALIBRATION)
    return units, "you said so" if stated else why


def _within_range(state: np.ndarray, calibration: Calibration | None) -> list[str]:
    arm = np.abs(state[:, :-1])
    if state[:, 1:3].max() > _OLD_ONLY_DEG:
        return [OLD_DEGREES]
    bounded = arm.max() <= 100.001
    too_far = calibration and (arm > calibration.limits[1, :-1] + _PAST_RANGE_DEG).any()
    # In the old degrees, the shoulder and the elbow stay above about -20.
    old = state[:, 1:3].min() > -30 and not calibration
    fits = {DEGREES: not (bounded and too_far), PERCENT: bounded, OLD_DEGREES: old, RADIANS: arm.max() < _MAX_RAD}
    return [units for units, fit in fits.items() if fit]


def to_degrees(values: np.ndarray, units: str, calibration: Calibration | None) -> np.ndarray:
    """Degrees as today's driver reads them, and the gripper from 0 to 100."""
    if units == PERCENT and calibration:
        return calibration.from_ticks(calibration.to_ticks(values, percent=True))
    if units == OLD_DEGREES:  # Zero was the arm stretched out level, and two joints were counted the other way.
        return values * [1, -1, 1, 1, -1, 1] + [0, 90, -90, 0, 0, 0]
    return SO101.from_rad(values) if units == RADIANS else values
