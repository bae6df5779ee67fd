"""The SO-101 follower, in the names and units of LeRobot's `so101_follower`."""

from math import radians
from pathlib import Path

from lerobot_bottle.robots.robot import Robot, Servo

_LOW_DEG = (-110, -100, -96.83, -95, -157.21, -10)
_HIGH_DEG = (110, 100, 96.83, 95, 162.79, 100)

# The gain is the maker's figure for LeRobot's servo settings. The damping gives about two frames of lag at 30 Hz,
# so that with the command delay the state trails the action by about 3 to 5 frames (real recordings: 4).
_GAINS = {"free_speed_rad_s": 4.4, "kp_nm_per_rad": 17.8}

SO101 = Robot(
    name="so101",
    lerobot_type="so_follower",
    mjcf=Path(__file__).with_name("so101.xml"),
    joints=("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"),
    units=("degree",) * 5 + ("percent_open",),
    rad_per_unit=(radians(1),) * 5 + (radians(_HIGH_DEG[-1] - _LOW_DEG[-1]) / 100,),
    zero_rad=(0.0,) * 5 + (radians(_LOW_DEG[-1]),),
    low_rad=tuple(map(radians, _LOW_DEG)),
    high_rad=tuple(map(radians, _HIGH_DEG)),
    torque_share=(1.0,) * 5 + (0.5,),  # LeRobot halves the gripper's torque.
    servos={
        "7v4": Servo(stall_torque_nm=1.62, kd_nm_s_per_rad=0.9, **_GAINS),
        "12v": Servo(stall_torque_nm=2.94, kd_nm_s_per_rad=0.6, **_GAINS),
    },
    menagerie="robotstudio_so101",
    menagerie_bodies={"moving_jaw_so101_v1": "moving_jaw", "camera_mount": "gripper"},
    caveats=(
        "The servos have no backlash, dry friction, heating or voltage drop, and the links do not flex.",
        "The signs of shoulder_pan and wrist_roll follow the maker's model and were not checked on a real arm.",
    ),
)
