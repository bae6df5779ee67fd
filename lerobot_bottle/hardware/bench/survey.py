"""Cameras' lenses and poses, and exact joint offsets, from pictures of the marker board."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from lerobot_bottle.errors import UserError
from lerobot_bottle.hardware.bench.board import camera_to_body
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.sim.kinematics import Kinematics
from lerobot_bottle.tasks.options import Camera

type Corners = tuple[np.ndarray, np.ndarray]
"""On the board in metres, and in pixels."""

MIN_CORNERS = 8

_MIN_VIEWS = 3
_STRAY = 4  # Times the median error.
_MAX_ERROR_DEG = 3.0
# How far each is trusted: a view through the arm's play, a joint set by eye, and the board laid by a ruler.
_VIEW_RAD, _BY_EYE_DEG, _LAID_M, _LAID_RAD = np.radians(0.3), 3.0, 0.003, np.radians(1)
_PINHOLE = (
    cv2.CALIB_USE_INTRINSIC_GUESS
    | cv2.CALIB_FIX_PRINCIPAL_POINT
    | cv2.CALIB_FIX_ASPECT_RATIO
    | cv2.CALIB_ZERO_TANGENT_DIST
    | cv2.CALIB_FIX_K2
    | cv2.CALIB_FIX_K3
)


def _transform(turn_and_shift: np.ndarray) -> np.ndarray:
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = Rotation.from_rotvec(turn_and_shift[:3]).as_matrix(), turn_and_shift[3:]
    return transform


@dataclass(frozen=True)
class Lens:
    """A pinhole about the frame's centre, with one term of radial distortion, which the simulation leaves out."""

    matrix: np.ndarray
    distortion: np.ndarray
    fovy_deg: float

    @classmethod
    def fit(cls, name: str, views: list[Corners], height: int, width: int) -> tuple["Lens", list[Corners]]:
        """Also the views without their stray corners, such as those of a marker that a jaw half hides."""
        views = list(views)
        while True:
            seen = [index for index, view in enumerate(views) if len(view[0]) >= MIN_CORNERS]
            if len(seen) < _MIN_VIEWS:
                raise UserError(
                    f"The camera {name} saw two whole markers in {len(seen)} pictures, and needs {_MIN_VIEWS}. Light "
                    "the board evenly, focus the lens, and use at least 640 by 480 pixels."
                )
            guess = np.array([[0.7 * height, 0, (width - 1) / 2], [0, 0.7 * height, (height - 1) / 2], [0, 0, 1]])
            points, pixels = ([views[index][part].astype(np.float32) for index in seen] for part in (0, 1))
            _, *lens, turns, shifts = cv2.calibrateCamera(points, pixels, (width, height), guess, None, flags=_PINHOLE)
            fitted = (cv2.projectPoints(*view, *lens)[0][:, 0] for view in zip(points, turns, shifts, strict=True))
            misses = {i: np.linalg.norm(at - views[i][1], axis=1) for i, at in zip(seen, fitted, strict=True)}
            worst = max(misses, key=lambda index: misses[index].max())
            if misses[worst].max() < max(1, _STRAY * np.median(np.concatenate([*misses.values()]))):
                return cls(lens[0], lens[1], float(np.degrees(2 * np.arctan(height / 2 / lens[0][1, 1])))), views
            kept = misses[worst] < misses[worst].max()
            views[worst] = (views[worst][0][kept], views[worst][1][kept])

    def board_to_camera(self, corners: Corners) -> np.ndarray:
        _, turn, shift = cv2.solvePnP(*corners, self.matrix, self.distortion, flags=cv2.SOLVEPNP_IPPE)
        turn, shift = cv2.solvePnPRefineLM(*corners, self.matrix, self.distortion, turn, shift)
        return _transform(np.append(turn, shift))

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        flat = cv2.undistortPoints(pixels[:, None].astype(float), self.matrix, self.distortion)[:, 0]
        return _unit(np.column_stack([flat, np.ones(len(flat))]))

    def mounting(self, to_body: np.ndarray) -> dict[str, Any]:
        """As in a cell file."""
        position = to_body[:3, 3]
        vectors = {"position": position, "look_at": position + 0.3 * to_body[:3, 2], "up": -to_body[:3, 1]}
        return {key: value.round(4).tolist() for key, value in vectors.items()} | {"fovy_deg": round(self.fovy_deg, 1)}


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def fit_wrist(
    lens: Lens, nominal: Camera, views: list[Corners], poses: np.ndarray, board_to_world: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The camera's mounting, what to add to the arm's angles, and the board's place, such that all views agree.

    `poses` are the model's angles in each view, as far as they are known.
    """
    kinematics = Kinematics(SO101)
    seen = [(pose, v[0], lens.rays(v[1])) for pose, v in zip(poses, views, strict=True) if len(v[0]) >= MIN_CORNERS]
    first = next(view for view in views if len(view[0]) >= MIN_CORNERS)
    by_one_view = np.linalg.inv(kinematics.body_to_world(seen[0][0], nominal.body)) @ board_to_world
    guess = camera_to_body(nominal)  # Its position, with the measured direction: a camera may be upside down.
    guess[:3, :3] = (by_one_view @ np.linalg.inv(lens.board_to_camera(first)))[:3, :3]

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        laid = _transform(np.array([0, 0, values[11], *values[12:], 0]))
        return guess @ _transform(values[:6]), np.append(values[6:11], 0), board_to_world @ laid

    def misses_rad(values: np.ndarray) -> list[np.ndarray]:
        mounting, correction, board = unpack(values)
        misses = []
        for pose, points, rays in seen:
            to_camera = np.linalg.inv(kinematics.body_to_world(pose + correction, nominal.body) @ mounting) @ board
            misses.append(_unit(points @ to_camera[:3, :3].T + to_camera[:3, 3]) - rays)
        return misses

    def costs(values: np.ndarray) -> np.ndarray:
        # The arm's play moves all of a view's corners together, so they weigh as four.
        by_view = [miss.ravel() * np.sqrt(4 / len(miss)) / _VIEW_RAD for miss in misses_rad(values)]
        return np.concatenate([*by_view, values[6:] / [*[_BY_EYE_DEG] * 5, _LAID_RAD, _LAID_M, _LAID_M]])

    values = least_squares(costs, np.zeros(14), x_scale="jac").x
    error_deg = np.degrees(np.linalg.norm(np.concatenate(misses_rad(values)), axis=1).mean())
    if error_deg > _MAX_ERROR_DEG:
        raise UserError(
            f"The wrist camera's pictures disagree by {error_deg:.1f} degrees. Tape the board down, tighten the "
            "camera's mount, hold each pose still, and check the print's size against --marker_mm."
        )
    return unpack(values)
