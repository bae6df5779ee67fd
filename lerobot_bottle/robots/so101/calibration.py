"""LeRobot's calibration files, which say what an SO-101's encoder ticks mean."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.settings import number

LAST_TICK = 4095
DEG_PER_TICK = 360 / LAST_TICK
"""As LeRobot's driver counts."""

RECALIBRATE = (
    "Calibrate the arm again: `lerobot-calibrate --robot.type=so101_follower --robot.port=PORT --robot.id=NAME`, "
    "or for a leader the same with --teleop.type=so101_leader, --teleop.port and --teleop.id."
)

_MAX_BYTES = 100_000
_MIN_SPAN_TICKS = 500
_LIMITS = {
    "id": (1, 6),
    "drive_mode": (0, 1),
    "homing_offset": (-2047, 2047),
    "range_min": (0, LAST_TICK),
    "range_max": (0, LAST_TICK),
}


@dataclass(frozen=True)
class Calibration:
    """Each field has a value per joint. Arrays of joint values have the joints on their last axis."""

    id: tuple[int, ...]
    drive_mode: tuple[int, ...]
    homing_offset: tuple[int, ...]
    range_min: tuple[int, ...]
    range_max: tuple[int, ...]

    @classmethod
    def nominal(cls) -> "Calibration":
        """Of an arm that is exactly our model."""
        half = np.rint(np.degrees(np.subtract(SO101.high_rad, SO101.low_rad)) / 2 / DEG_PER_TICK).astype(int)
        return cls((1, 2, 3, 4, 5, 6), (0,) * 6, (0,) * 6, *(tuple((2047 + s * half).tolist()) for s in (-1, 1)))

    @property
    def span_ticks(self) -> np.ndarray:
        return np.subtract(self.range_max, self.range_min)

    @property
    def limits(self) -> np.ndarray:
        """The lowest and highest reading of each joint, shaped (2, joints)."""
        return np.sort(self.from_ticks(np.array([self.range_min, self.range_max])), axis=0)

    @property
    def digest(self) -> str:
        return "sha256:" + hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:12]

    def by_joint(self) -> dict[str, dict[str, int]]:
        """As in the file."""
        return {joint: {key: row[i] for key, row in asdict(self).items()} for i, joint in enumerate(SO101.joints)}

    def _scale(self, percent: bool) -> tuple[np.ndarray, np.ndarray]:
        """The tick that reads as zero, and the ticks in a unit. Degrees ignore the drive mode, as in LeRobot."""
        sign, zero = 1 - 2 * np.array(self.drive_mode), np.add(self.range_min, self.range_max) / 2
        ticks = sign * self.span_ticks / 200 if percent else np.full(len(zero), 1 / DEG_PER_TICK)
        ticks[-1] = sign[-1] * self.span_ticks[-1] / 100
        zero[-1] -= 50 * ticks[-1]
        return zero, ticks

    def to_ticks(self, readings: np.ndarray, percent: bool = False) -> np.ndarray:
        """From degrees or, with `percent`, from -100 to 100. The gripper is 0 to 100 in both."""
        zero, ticks = self._scale(percent)
        return zero + ticks * readings

    def from_ticks(self, ticks: np.ndarray) -> np.ndarray:
        zero, per_unit = self._scale(percent=False)
        return (ticks - zero) / per_unit


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError(f"a key appears twice among {', '.join(key for key, _ in pairs)}")
    return dict(pairs)


def read_calibration(path: Path) -> Calibration:
    path = path.expanduser()
    if not path.is_file():
        raise UserError(f"No calibration file at {path}. Check its name, which is the arm's id. {RECALIBRATE}")
    require_between(f"The size of {path} in bytes", path.stat().st_size, 0, _MAX_BYTES)
    try:
        return _checked(json.loads(path.read_bytes(), object_pairs_hook=_unique))
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Put that right, or: {RECALIBRATE}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is no usable calibration: {str(error).rstrip('.')}. {RECALIBRATE}") from None


def _checked(content: Any) -> Calibration:
    if isinstance(content, dict) and "calib_mode" in content:
        raise UserError("it is in LeRobot's old format, which does not record the ranges that zeros now come from")
    if not isinstance(content, dict) or set(content) != set(SO101.joints):
        raise UserError(f"it must have an entry for each of {', '.join(SO101.joints)}, and no other")
    columns: dict[str, list[int]] = {key: [] for key in _LIMITS}
    for place, joint in enumerate(SO101.joints, 1):
        for key, limits in _LIMITS.items():
            if not isinstance(content[joint], dict) or key not in content[joint]:
                raise UserError(f"{joint} has no {key}")
            value = number(f"{joint} {key}", content[joint][key], *limits)
            if not value.is_integer():
                raise UserError(f"{joint} {key} is {value}, not a whole number")
            columns[key].append(int(value))
        require_choice(f"id of {joint}", columns["id"][-1], [place])
        if columns["range_max"][-1] - columns["range_min"][-1] < _MIN_SPAN_TICKS:
            raise UserError(f"{joint} spans under {_MIN_SPAN_TICKS} ticks, so it was not moved through its range")
    return Calibration(**{key: tuple(values) for key, values in columns.items()})
