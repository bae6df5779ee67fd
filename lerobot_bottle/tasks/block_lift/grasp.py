"""Poses over the block. A scene of the right arm's is mirrored first, so all is worked out for the left arm."""

import numpy as np

from lerobot_bottle.cartesian import to_matrix
from lerobot_bottle.robots.xtrainer import BASES_APART_M, NOVA2, START
from lerobot_bottle.sim.tool import chain_of

START_RAD = START[:6]

_TILT_BY_REACH = (0.5, 0.68, 0.74), np.radians((0, 18, 30))  # Upright, the arm reaches only 0.6 m.
_BASE_IN_WORLD = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])

ARM = chain_of(NOVA2)
ARM.links[0] = _BASE_IN_WORLD @ ARM.links[0]


def mirrored(points: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Reflected in the plane between the arms, where `right` is set."""
    points = points.copy()
    points[right, 0] = BASES_APART_M - points[right, 0]
    return points


def tool_rotation(xy: np.ndarray, closing_rad: np.ndarray, near_rad: np.ndarray) -> np.ndarray:
    """Pointing down at `xy`, or tilted out to reach it, with the jaws closing along the bearing `closing_rad`.

    Of the two such rotations, it is the nearer to the tool's at the joint angles `near_rad`.
    """
    reach_m, zeros = np.linalg.norm(xy, axis=1), 0 * closing_rad
    tilt = (np.interp(reach_m, *_TILT_BY_REACH) / reach_m)[:, None] * np.column_stack([xy[:, 1], -xy[:, 0], zeros])
    rotation = to_matrix(tilt) @ to_matrix(np.column_stack([zeros, zeros, closing_rad])) * (-1, 1, -1)
    rotation[np.vecdot(rotation[:, :, 0], ARM.pose(near_rad)[1][:, :, 0]) < 0] *= (-1, -1, 1)
    return rotation


def nearest_roll(joint_rad: np.ndarray, roll_rad: np.ndarray) -> np.ndarray:
    """Half a turn of the last joint swaps the fingers and changes nothing else. Take the angle nearest `roll_rad`."""
    joint_rad = joint_rad.copy()
    joint_rad[:, 5] -= np.pi * np.rint((joint_rad[:, 5] - roll_rad) / np.pi)
    return joint_rad
