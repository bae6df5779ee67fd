"""What the simulation needs to know about an arm."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Servo:
    """A position servo on a DC motor: its torque falls linearly from stall to nothing at the free speed."""

    stall_torque_nm: float
    free_speed_rad_s: float
    kp_nm_per_rad: float
    kd_nm_s_per_rad: float


@dataclass(frozen=True)
class Robot:
    """An arm, and the one place where its users' units become radians.

    Attributes:
        joints: MJCF joint and actuator names, in the order of states and actions.
        units: What users see for each joint; `rad = value * rad_per_unit + zero_rad`.
        torque_share: The part of the servo's torque that each joint may use.
        servos: The kinds that it is sold with, if all of its joints have the same.
        menagerie: The maker's model in MuJoCo Menagerie, whose bodies have the same frames.
        menagerie_bodies: Our body for each of its bodies that has another name.
    """

    name: str
    lerobot_type: str
    mjcf: Path
    joints: tuple[str, ...]
    units: tuple[str, ...]
    rad_per_unit: tuple[float, ...]
    zero_rad: tuple[float, ...]
    low_rad: tuple[float, ...]
    high_rad: tuple[float, ...]
    torque_share: tuple[float, ...]
    caveats: tuple[str, ...]
    servos: dict[str, Servo] = field(default_factory=dict)
    menagerie: str = ""
    menagerie_bodies: dict[str, str] = field(default_factory=dict)

    def only(self, joints: Sequence[str]) -> "Robot":
        """The same robot, as one who reads and drives only these joints sees it."""
        places = [self.joints.index(joint) for joint in joints]
        by_joint = ("joints", "units", "rad_per_unit", "zero_rad", "low_rad", "high_rad", "torque_share")
        kept: dict[str, Any] = {name: tuple(getattr(self, name)[place] for place in places) for name in by_joint}
        return replace(self, **kept)

    @property
    def feature_names(self) -> list[str]:
        return [f"{joint}.pos" for joint in self.joints]

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest value of each joint, in users' units."""
        low, high = np.sort(self.from_rad(np.array([self.low_rad, self.high_rad])), axis=0)
        return low, high

    def to_rad(self, values: np.ndarray) -> np.ndarray:
        return values * np.array(self.rad_per_unit) + self.zero_rad

    def from_rad(self, joint_rad: np.ndarray) -> np.ndarray:
        return (joint_rad - self.zero_rad) / self.rad_per_unit
