"""The right arm of a Unitree G1 with an Inspire DFQ hand, in radians as Unitree's SDK has them."""

from pathlib import Path

from lerobot_bottle.robots.robot import Robot, Servo

ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
FINGERS = ("index", "middle", "ring", "pinky")

LINKAGE = {
    "thumb_intermediate": ("thumb_pitch", 1.6),
    "thumb_distal": ("thumb_pitch", 2.4),
    **{f"{finger}_intermediate": (finger, 1.0) for finger in FINGERS},
}
"""In the real hand, each of these joints turns so many times as far as a motor's."""

LIMITS_RAD = {
    "shoulder_pitch": (-3.0892, 2.6704),
    "shoulder_roll": (-2.2515, 1.5882),
    "shoulder_yaw": (-2.618, 2.618),
    "elbow": (-1.0472, 2.0944),
    "wrist_roll": (-1.9722, 1.9722),
    "wrist_pitch": (-1.6144, 1.6144),
    "wrist_yaw": (-1.6144, 1.6144),
    "thumb_yaw": (-0.1, 1.3),
    "thumb_pitch": (-0.1, 0.6),
    "thumb_intermediate": (0, 0.8),
    "thumb_distal": (0, 1.2),
    **{f"{finger}{part}": (0, 1.7) for finger in FINGERS for part in ("", "_intermediate")},
}

# Torques and speeds are the maker's. It states no gains for these loads, so those are ours.
_SHOULDER = Servo(stall_torque_nm=25, free_speed_rad_s=37, kp_nm_per_rad=80, kd_nm_s_per_rad=3)
_WRIST = Servo(stall_torque_nm=5, free_speed_rad_s=22, kp_nm_per_rad=40, kd_nm_s_per_rad=1)
_FINGER = Servo(stall_torque_nm=1, free_speed_rad_s=0.5, kp_nm_per_rad=10, kd_nm_s_per_rad=0)
SERVOS = dict.fromkeys(LIMITS_RAD, _FINGER) | dict.fromkeys(ARM, _SHOULDER) | dict.fromkeys(ARM[-2:], _WRIST)

_COUPLED_THUMB_RAD = (0, 0.5)  # Beyond these, its followers would pass their limits.


def _g1(joints: tuple[str, ...], limits_rad: dict[str, tuple[float, float]]) -> Robot:
    low_rad, high_rad = zip(*(limits_rad[joint] for joint in joints), strict=True)
    return Robot(
        name="g1",
        lerobot_type="unitree_g1",
        mjcf=Path(__file__).with_name("g1.xml"),
        joints=joints,
        units=("radian",) * len(joints),
        rad_per_unit=(1.0,) * len(joints),
        zero_rad=(0.0,) * len(joints),
        low_rad=low_rad,
        high_rad=high_rad,
        torque_share=(1.0,) * len(joints),
        motors=SERVOS,
        linkage=LINKAGE,
        weightless=ARM,
        caveats=(
            "The torso is fixed, so the robot never has to balance, and the left arm does not move.",
            "The arm's controller cancels the arm's own weight exactly. Its gains are ours, not the maker's.",
            "The fingers are rigid capsules, with the 1 N m and 0.5 rad/s of the maker's model and no backlash.",
        ),
    )


G1 = {
    "independent": _g1(tuple(LIMITS_RAD), LIMITS_RAD),
    "coupled": _g1(tuple(j for j in LIMITS_RAD if j not in LINKAGE), LIMITS_RAD | {"thumb_pitch": _COUPLED_THUMB_RAD}),
}
"""By its hand: with all twelve joints driven, or with six motors and the linkage."""
