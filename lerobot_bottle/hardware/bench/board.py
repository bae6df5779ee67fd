"""The printed marker board: its pattern, finding it in a picture, and drawing it in the simulation.

Frames follow OpenCV: x to the right, y down, and z into the page or out of the lens. Transforms are 4 by 4.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from lerobot_bottle.files import atomic
from lerobot_bottle.sim.cameras import Cameras
from lerobot_bottle.sim.model import draw_pattern
from lerobot_bottle.tasks.options import Camera
from lerobot_bottle.tasks.task import Task

MARKER_MM = 72
GAP_CM = 15
"""From the front of the base to the line on the board."""

_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
_CELLS = 6  # Across a marker. Markers are one cell apart, and the line is one cell above them.
_CELL_M = MARKER_MM / 1000 / _CELLS
_BOARD = cv2.aruco.GridBoard((3, 2), _CELLS, 1, _DICTIONARY)
_PATTERN = _BOARD.generateImage((3 * _CELLS + 2, 2 * _CELLS + 1))
_CENTRE = np.array([*_PATTERN.shape[::-1], 0]) / 2
_BASE_FRONT_M = 0.0645
_A4_MM, _PIXELS_PER_MM = (297, 210), 10
_OUT_OF_SIGHT = [0, 0, -1, 1, 0, 0, 0]


def write_pdf(path: Path) -> None:
    """A page that fits A4 and US Letter."""
    cell = round(1000 * _CELL_M * _PIXELS_PER_MM)
    page = Image.new("L", (_A4_MM[0] * _PIXELS_PER_MM, _A4_MM[1] * _PIXELS_PER_MM), 255)
    pattern = Image.fromarray(_PATTERN.repeat(cell, 0).repeat(cell, 1))
    left, top, middle = (page.width - pattern.width) // 2, (page.height - pattern.height) // 2, page.width // 2
    page.paste(pattern, (left, top))
    pen = ImageDraw.Draw(page)
    pen.line([(0, top - cell), (page.width, top - cell)], width=3)
    pen.line([(middle, top - cell), (middle, top - cell + 40)], width=5)
    notes = {
        top
        - cell
        - 40: f"Tape this line {GAP_CM} cm in front of the base, square to it, with the tick straight ahead.",
        top + pattern.height + cell + 30: f"Print at actual size. Each black square is {MARKER_MM} mm wide.",
    }
    for row, text in notes.items():
        pen.text((middle, row), text, anchor="mm", font_size=42)
    with atomic(path) as partial:
        page.convert("1").save(partial, "pdf", resolution=25.4 * _PIXELS_PER_MM)


def on_table(scale: float = 1) -> np.ndarray:
    """From the board's centre to the world, when it lies as its own text says. `scale` is that of the print."""
    ahead = _BASE_FRONT_M + GAP_CM / 100 + (_CENTRE[1] + 1) * _CELL_M * scale
    return np.array([[0, 1, 0, ahead], [1, 0, 0, 0], [0, 0, -1, 0.0003], [0, 0, 0, 1]])


def camera_to_body(camera: Camera) -> np.ndarray:
    forward = np.subtract(camera.look_at, camera.position)
    right = np.cross(forward, camera.up)
    axes, transform = np.column_stack([right, np.cross(forward, right), forward]), np.eye(4)
    transform[:3, :3], transform[:3, 3] = axes / np.linalg.norm(axes, axis=0), camera.position
    return transform


def find_corners(frame: np.ndarray, scale: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """The markers' corners that an RGB frame shows: on the board in metres (n, 3), and in pixels (n, 2)."""
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    corners, ids, _ = cv2.aruco.ArucoDetector(_DICTIONARY, settings).detectMarkers(
        np.ascontiguousarray(frame[..., ::-1])
    )
    if ids is None or not np.isin(ids, _BOARD.getIds()).any():
        return np.empty((0, 3)), np.empty((0, 2))
    cells, pixels = _BOARD.matchImagePoints(corners, ids)
    return (cells.reshape(-1, 3) - _CENTRE) * _CELL_M * scale, pixels.reshape(-1, 2)


class BenchView:
    """A task's cameras on the arm and the board, with no bottle."""

    def __init__(self, task: Task, cameras: Sequence[str], height: int, width: int, shadows: bool = False) -> None:
        spec = task.drawn_scene()
        body = spec.worldbody.add_body(mass=1, inertia=[1, 1, 1], ipos=[0, 0, 0], explicitinertial=True)
        body.add_freejoint()
        draw_pattern(body, _PATTERN, _CELL_M, margin=1)
        self._task = task
        self._cameras = Cameras(spec, task.randomization, task.shape_scene, cameras, height, width, shadows)

    def render(self, joint_rad: np.ndarray, board_to_world: np.ndarray | None) -> dict[str, np.ndarray]:
        board = _OUT_OF_SIGHT
        if board_to_world is not None:
            board = [*board_to_world[:3, 3], *Rotation.from_matrix(board_to_world[:3, :3]).as_quat(scalar_first=True)]
        qpos = np.concatenate([joint_rad, _OUT_OF_SIGHT, board])[None]
        frames = self._cameras.render(self._task.seeds[:1], self._task.control_step[:1], qpos)
        return {name: frame[0] for name, frame in frames.items()}
