"""What the simulation needs to know about an arm."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

OPENING = "opening"
"""The unit of a gripper that is closed at 0 and open at 1."""

_BY_JOINT = ("joints", "units", "rad_per_unit", "zero_rad", "low_rad", "high_rad", "torque_share")


@dataclass(frozen=True)
class Servo:
    """A position servo on a DC motor: its torque falls linearly from stall to nothing at the free speed.

    On a sliding joint, read metres for radians and newtons for newton metres.
    """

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
        motors: Otherwise, each joint's.
        linkage: The joints with no motor, each with the joint that it follows and the ratio.
        weightless: The joints whose controller cancels the arm's own weight.
        arm: For a cell of like arms, one of them.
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
    motors: dict[str, Servo] = field(default_factory=dict)
    linkage: dict[str, tuple[str, float]] = field(default_factory=dict)
    weightless: tuple[str, ...] = ()
    arm: "Robot | None" = None
    menagerie: str = ""
    menagerie_bodies: dict[str, str] = field(default_factory=dict)

    def only(self, joints: Sequence[str]) -> "Robot":
        """The same robot, as one who reads and drives only these joints sees it."""
        places = [self.joints.index(joint) for joint in joints]
        kept: dict[str, Any] = {name: tuple(getattr(self, name)[place] for place in places) for name in _BY_JOINT}
        return replace(self, **kept)

    @property
    def feature_names(self) -> list[str]:
        return [f"{joint}.pos" for joint in self.joints]

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest value of each joint, in users' units."""
        low, high = np.sort(self.from_rad(np.array([self.low_rad, self.high_rad])), axis=0)
        return low, high

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        """Converting tuples on every step would take longer than the arithmetic."""
        return tuple(np.array([self.rad_per_unit, self.zero_rad, self.low_rad, self.high_rad], dtype=float))

    def to_rad(self, values: np.ndarray) -> np.ndarray:
        return values * self._arrays[0] + self._arrays[1]

    def from_rad(self, joint_rad: np.ndarray) -> np.ndarray:
        return (joint_rad - self._arrays[1]) / self._arrays[0]

    def within_limits(self, joint_rad: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(joint_rad, self._arrays[2]), self._arrays[3])


def arm_with_gripper(
    limits_rad: dict[str, tuple[float, float]], stroke: tuple[float, float], motors: Sequence[Servo], **facts: Any
) -> Robot:
    """An industrial arm in radians, and then its joint `gripper`, which is closed and open at the ends of `stroke`."""
    count, joints = len(limits_rad), (*limits_rad, "gripper")
    low_rad, high_rad = zip(*limits_rad.values(), stroke, strict=True)
    return Robot(
        joints=joints,
        units=("radian",) * count + (OPENING,),
        rad_per_unit=(1.0,) * count + (stroke[1] - stroke[0],),
        zero_rad=(0.0,) * count + (stroke[0],),
        low_rad=low_rad,
        high_rad=high_rad,
        torque_share=(1.0,) * len(joints),
        motors=dict(zip(joints, motors, strict=True)),
        weightless=tuple(limits_rad),
        **facts,
    )


def side_by_side(arm: Robot, sides: Sequence[str], name: str, mjcf: Path) -> Robot:
    """A cell with one such arm on each side, whose names begin with that side's."""
    changes: dict[str, Any] = {fact: getattr(arm, fact) * len(sides) for fact in _BY_JOINT}
    for fact in ("joints", "weightless"):
        changes[fact] = tuple(f"{side}_{joint}" for side in sides for joint in getattr(arm, fact))
    motors = {f"{side}_{joint}": motor for side in sides for joint, motor in arm.motors.items()}
    linkage = {f"{s}_{joint}": (f"{s}_{led}", ratio) for s in sides for joint, (led, ratio) in arm.linkage.items()}
    return replace(arm, name=name, lerobot_type=name, mjcf=mjcf, motors=motors, linkage=linkage, arm=arm, **changes)
