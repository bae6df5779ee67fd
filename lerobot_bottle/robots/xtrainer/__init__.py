"""Dobot's X-Trainer: two Nova 2 arms that face each other, each in its own controller's radians."""

from math import radians
from pathlib import Path

import numpy as np

from lerobot_bottle.robots.robot import Servo, arm_with_gripper, side_by_side

SIDES = ("left", "right")
BASES_APART_M = 1.06
FINGER_TRAVEL_M = 0.04

_LEFT_START = (*np.radians([-90, 0, -90, 0, 90, 90]), 1.0)
_LIMITS_RAD = (6.28, 3.14, 2.79, 6.28, 6.28, 6.28)

# The speed is the data sheet's. The maker publishes no torques or gains, so those are ours.
_LARGE = Servo(stall_torque_nm=50, free_speed_rad_s=radians(135), kp_nm_per_rad=1500, kd_nm_s_per_rad=60)
_SMALL = Servo(stall_torque_nm=12, free_speed_rad_s=radians(135), kp_nm_per_rad=400, kd_nm_s_per_rad=16)
_FINGERS = Servo(stall_torque_nm=30, free_speed_rad_s=0.08, kp_nm_per_rad=5000, kd_nm_s_per_rad=0)


def as_left(values: np.ndarray, right: np.ndarray | bool) -> np.ndarray:
    """One arm's seven values, in the left arm's convention where they are the `right` one's. It is its own inverse.

    For mirrored poses, the right controller reads the negation of the left. Both grippers read alike.
    """
    return np.where(np.asarray(right)[..., None], values * (*[-1] * len(_LIMITS_RAD), 1), values)


START = np.concatenate([as_left(np.array(_LEFT_START), side == "right") for side in SIDES])

NOVA2 = arm_with_gripper(
    name="nova2",
    lerobot_type="dobot_nova2",
    mjcf=Path(__file__).with_name("nova2.xml"),
    limits_rad={f"joint{place}": (-limit, limit) for place, limit in enumerate(_LIMITS_RAD, 1)},
    stroke=(0, FINGER_TRAVEL_M),
    motors=(*[_LARGE] * 3, *[_SMALL] * 3, _FINGERS),
    linkage={"follower": ("gripper", 1.0)},
    caveats=(
        "The maker publishes no torque limits. Those here, the gains and the grippers' 15 N are our estimates.",
        "The sign of joint 6 on the real arms is unverified. The cameras' poses are a simulator's, not measurements.",
    ),
)
XTRAINER = side_by_side(NOVA2, SIDES, "xtrainer", Path(__file__).with_name("xtrainer.xml"))
