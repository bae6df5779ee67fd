"""A UR5 CB3 with an OnRobot RG2, in the radians and the base frame of its controller."""

from math import pi
from pathlib import Path

from lerobot_bottle.robots.robot import Servo, arm_with_gripper

ARM = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")

# Torques and speeds are the makers'. The gains are ours, and give about the lag of servoJ at its shortest lookahead.
_LARGE = Servo(stall_torque_nm=150, free_speed_rad_s=pi, kp_nm_per_rad=20_000, kd_nm_s_per_rad=450)
_SMALL = Servo(stall_torque_nm=28, free_speed_rad_s=pi, kp_nm_per_rad=4000, kd_nm_s_per_rad=90)
_RG2 = Servo(stall_torque_nm=2.9, free_speed_rad_s=1.753, kp_nm_per_rad=30, kd_nm_s_per_rad=0)
_PADS_MEET_RAD = 0.081  # The maker's model goes on to zero, where its pads overlap.

UR5 = arm_with_gripper(
    name="ur5",
    lerobot_type="ur5",
    mjcf=Path(__file__).with_name("ur5.xml"),
    limits_rad={joint: (-pi, pi) if joint == "elbow" else (-2 * pi, 2 * pi) for joint in ARM},
    stroke=(_PADS_MEET_RAD, 1.222778),
    motors=(*[_LARGE] * 3, *[_SMALL] * 3, _RG2),
    linkage={
        **dict.fromkeys(("left_inner", "right_inner", "right_outer"), ("gripper", 1.0)),
        **dict.fromkeys(("left_finger", "right_finger"), ("gripper", -1.0)),
    },
    caveats=(
        "The joints' servos stand in for servoJ. Their gains are ours, and they cancel the arm's own weight exactly.",
        "The RG2 squeezes with the 2.9 N m of its maker's model, about 35 N a pad. Its force setting is not modelled.",
    ),
)
