"""What `check` gives a person to look at."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from lerobot_bottle.files import atomic
from lerobot_bottle.hardware.bench.board import BenchView, on_table
from lerobot_bottle.hardware.bench.poses import POSES
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.cell import Cell
from lerobot_bottle.tasks.options import Camera

_TILE = (300, 400)


def _save(path: Path, rows: list[dict[str, Image.Image]]) -> None:
    """Tiles by their labels."""
    page = Image.new("RGB", (_TILE[1] * len(rows[0]), _TILE[0] * len(rows)))
    for row, tiles in enumerate(rows):
        for column, (label, tile) in enumerate(tiles.items()):
            left, top = column * _TILE[1], row * _TILE[0]
            page.paste(tile, (left, top))
            ImageDraw.Draw(page).text((left + 8, top + 6), label, font_size=18, stroke_width=2, stroke_fill="black")
    with atomic(path) as partial:
        page.save(partial, "png")


def draw_poses(path: Path) -> None:
    task = BottleLiftOptions(randomization="none").make(1)
    task.info = replace(task.info, overview=Camera(position=(0.3, -0.7, 0.42), look_at=(0.19, 0, 0.16), fovy_deg=36))
    view = BenchView(task, ["overview"], *_TILE, shadows=True)
    tiles = [Image.fromarray(view.render(SO101.to_rad(pose), on_table())["overview"]) for pose in POSES]
    _save(path, [{f"Pose {i + 1}": tiles[i] for i in range(first, first + 3)} for first in range(0, len(tiles), 3)])


def compare_views(
    path: Path, cell: Cell, reading: np.ndarray, frames: dict[str, np.ndarray], board_to_world: np.ndarray | None
) -> None:
    """Each camera's frame beside the simulation's view in the same pose, and the two blended."""
    task = BottleLiftOptions(randomization="none").on_desk(cell).make(1)
    simulated = BenchView(task, list(frames), *_TILE).render(task.info.robot.to_rad(reading), board_to_world)
    rows = []
    for name, frame in frames.items():
        real = ImageOps.fit(Image.fromarray(frame), _TILE[::-1])
        drawn = Image.fromarray(simulated[name])
        blend = Image.blend(real, drawn, 0.5)
        rows.append({f"{name}: your camera": real, f"{name}: the simulation": drawn, f"{name}: both": blend})
    _save(path, rows)
