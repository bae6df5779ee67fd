"""A Franka Panda with its hand, in radians as libfranka has them."""

from pathlib import Path

from lerobot_bottle.robots.robot import Servo, arm_with_gripper

_USUAL_RAD = (-2.8973, 2.8973)
_OTHERS_RAD = {"joint2": (-1.7628, 1.7628), "joint4": (-3.0718, -0.0698), "joint6": (-0.0175, 3.7525)}

# Torques and speeds are the maker's, and the gains ours.
_LARGE = Servo(stall_torque_nm=87, free_speed_rad_s=2.175, kp_nm_per_rad=6000, kd_nm_s_per_rad=160)
_SMALL = Servo(stall_torque_nm=12, free_speed_rad_s=2.61, kp_nm_per_rad=900, kd_nm_s_per_rad=25)
_FINGERS = Servo(stall_torque_nm=100, free_speed_rad_s=0.2, kp_nm_per_rad=8000, kd_nm_s_per_rad=0)

PANDA = arm_with_gripper(
    name="panda",
    lerobot_type="franka_panda",
    mjcf=Path(__file__).with_name("panda.xml"),
    limits_rad=dict.fromkeys((f"joint{place}" for place in range(1, 8)), _USUAL_RAD) | _OTHERS_RAD,
    stroke=(0, 0.04),
    motors=(*[_LARGE] * 4, *[_SMALL] * 3, _FINGERS),
    linkage={"follower": ("gripper", 1.0)},
    caveats=(
        "The joints are stiff position servos with our gains, which cancel the arm's own weight exactly.",
        "The hand follows a new target on every step. The real one takes a command at a time, and is slower.",
    ),
)
