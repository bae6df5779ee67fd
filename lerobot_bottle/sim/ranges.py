"""The ranges that tasks share. Kept apart from their use so that reading them loads no simulator."""

from lerobot_bottle.sim.randomization import Range

TEXTURES = 8
ROOM_COLORS = {"table": (0.72, 0.66, 0.58), "backdrop": (0.75, 0.8, 0.86)}
BOTTLE_CAVEAT = "The bottle is rigid and opaque, its contents do not move, and it is the only object on the table."
BOTTLE_COLORS = {"bottle": (0.15, 0.5, 0.85), "cap": (0.85, 0.2, 0.15)}
DELAY = {"delay_frames": Range("delay", -0.5, 2.5, (-0.5, 7.49))}
"""It is rounded, so that 0, 1 and 2 frames are equally likely."""


def servo_ranges(joints: int) -> dict[str, Range]:
    return {
        "servo_gain": Range("servo_gain", 0.8, 1.2, (0.2, 3), joints),
        "calibration_offset_deg": Range("calibration", -2, 2, (-20, 20), joints),
        **DELAY,
    }


def precise_servo_ranges(joints: int) -> dict[str, Range]:
    """For an arm that comes calibrated."""
    return {
        "servo_gain": Range("servo_gain", 0.9, 1.1, (0.2, 3), joints),
        "calibration_offset_deg": Range("calibration", -0.1, 0.1, (-20, 20), joints),
    }


def appearance_ranges(
    materials: dict[str, tuple[float, float, float]], fixed_cameras: tuple[str, ...], wrist_cameras: tuple[str, ...]
) -> dict[str, Range]:
    """`materials` gives each randomised material's nominal colour."""
    ranges = {
        "light_azimuth_deg": Range("light", -180, 180, (-180, 180)),
        "light_elevation_deg": Range("light", 35, 85, (10, 90)),
        "light_strength": Range("light", 0.4, 0.8, (0, 2)),
        "image_gain": Range("image_gain", 0.8, 1.2, (0.1, 3)),
        "image_noise": Range("image_noise", 0, 0.02, (0, 0.3), nominal=0),
    }
    for material, rgb in materials.items():
        ranges[f"{material}_rgb"] = Range("colors", 0.1, 0.9, (0, 1), 3, nominal=rgb)
        ranges[f"{material}_texture"] = Range("textures", 0, TEXTURES, (0, TEXTURES), nominal=0)
    for camera in fixed_cameras + wrist_cameras:
        shift_m = 0.015 if camera in fixed_cameras else 0.004
        ranges[f"{camera}_shift_m"] = Range("camera_pose", -shift_m, shift_m, (-0.5, 0.5), 3)
        ranges[f"{camera}_turn_deg"] = Range("camera_pose", -3, 3, (-45, 45), 3)
        ranges[f"{camera}_fov_change_deg"] = Range("field_of_view", -3, 3, (-30, 60))
    return ranges
