"""Finding the subject's gripper with an ordinary camera, by a paper cube of markers in its jaws."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from lerobot_bottle.files import atomic

CUBE_M, MARKER_ID = 0.04, 40

_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
FACE = np.pad(cv2.aruco.generateImageMarker(_DICTIONARY, MARKER_ID, 6), 1, constant_values=255)
"""The cells of each of the cube's faces."""

_CORNERS_M = np.array([(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)]) * CUBE_M / 2 * 6 / len(FACE)
_PIXELS_PER_CELL = 50


def write_pdf(path: Path) -> None:
    """The net of the cube, on a page that fits A4 and US Letter."""
    face = Image.fromarray(FACE.repeat(_PIXELS_PER_CELL, 0).repeat(_PIXELS_PER_CELL, 1))
    ImageDraw.Draw(face).rectangle((0, 0, face.width - 1, face.height - 1), outline=0)
    page = Image.new("L", (2100, 2790), 255)
    for column, row in ((1, 0), (0, 1), (1, 1), (2, 1), (1, 2), (1, 3)):
        page.paste(face, (450 + column * face.width, 400 + row * face.height))
    note = f"Print at actual size, and fold into a cube of {1000 * CUBE_M:.0f} mm. Fix it over the fixed jaw's tip."
    ImageDraw.Draw(page).text((1050, 250), note, anchor="mm", font_size=40)
    with atomic(path) as partial:
        page.convert("1").save(partial, "pdf", resolution=0.0254 * face.width / CUBE_M)


class CubeFinder:
    def __init__(self, fovy_deg: float) -> None:
        self._detector, self._half_view = cv2.aruco.ArucoDetector(_DICTIONARY), np.tan(np.radians(fovy_deg / 2))

    def find(self, frame: np.ndarray) -> np.ndarray | None:
        """The cube's centre in metres ahead of the camera, to its left and above it, by its clearest face."""
        corners, ids, _ = self._detector.detectMarkers(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY))
        faces = [
            face for face, found in zip(corners, () if ids is None else ids.ravel(), strict=True) if found == MARKER_ID
        ]
        if not faces:
            return None
        height, width, _ = frame.shape
        focal = height / 2 / self._half_view
        lens = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        _, turn, shift = cv2.solvePnP(
            _CORNERS_M, max(faces, key=cv2.contourArea), lens, None, flags=cv2.SOLVEPNP_IPPE_SQUARE
        )
        right, down, ahead = shift[:, 0] - cv2.Rodrigues(turn)[0][:, 2] * CUBE_M / 2
        return np.array([ahead, -right, -down])
