"""Joint signs and zero offsets, from poses that a person puts the arm in by hand."""

import numpy as np

from lerobot_bottle.errors import UserError
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.robots.so101.calibration import RECALIBRATE

_UPRIGHT_ROLL = -87
POSES = np.array(
    [
        (0, 0, 0, 0, _UPRIGHT_ROLL, 0),
        (25, -65, -5, 80, -65, 0),
        (-10, -50, 70, 20, -75, 0),
        (5, 15, -30, 85, -105, 0),
        (40, -70, 45, 90, -140, 0),
        (-25, -80, 40, 80, -65, 0),
    ],
    dtype=float,
)
"""Of the model. The first can be judged by eye. The others need only be rough, and show the board to the wrist."""

_MIN_CORRELATION, _SLOPES = 0.7, (0.5, 1.8)
_MAX_CLOSED_READING = 20


def instruction(index: int) -> str:
    if index == 0:
        return (
            "with care: pointing straight ahead, upper arm upright, forearm and gripper level, the camera on top, "
            "and the jaws closed"
        )
    pan, roll = POSES[index, 0], POSES[index, 4] - _UPRIGHT_ROLL
    turned = f"turned {abs(pan):.0f} degrees to the {'right' if pan > 0 else 'left'}"
    rolled = f"the camera rolled {abs(roll):.0f} degrees to the {'left' if roll > 0 else 'right'}"
    return f"roughly: seen from behind the base, {turned}, with {rolled}"


def signs_and_offsets(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each arm joint, so that `reading = sign * angle + offset`. `readings` has a row per pose."""
    if readings[0, -1] > _MAX_CLOSED_READING:
        raise UserError(f"The closed jaws read {readings[0, -1]:.0f}, and 0 is closed. If they were: {RECALIBRATE}")
    signs = []
    for joint, asked, read in zip(SO101.joints[:-1], POSES.T, readings.T, strict=False):
        slope = np.polyfit(asked, read, 1)[0]
        if not _SLOPES[0] < abs(slope) < _SLOPES[1] or abs(np.corrcoef(asked, read)[0, 1]) < _MIN_CORRELATION:
            raise UserError(
                f"{joint} read {read.round().tolist()} in poses of {asked.tolist()} degrees. Follow the pictures more "
                f"closely. If you did, the servos' ids are mixed up, or the reading wraps around. {RECALIBRATE}"
            )
        signs.append(np.sign(slope))
    return np.array(signs), readings[0, :-1] - signs * POSES[0, :-1]
