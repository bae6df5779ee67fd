"""The user's own room behind the simulated objects: photographs, or a Gaussian-splat scan."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.files import HASHED, visible_files
from lerobot_bottle.settings import number, read_yaml, section, truth

MAX_PHOTOGRAPHS, MAX_SCAN_BYTES = 1000, 3_000_000_000

_PHOTOGRAPHS, _PLACEMENTS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"), (".yaml", ".yml")
_PROPERTIES = ["x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2", "opacity", "scale_0", "scale_1", "scale_2"]
_PROPERTIES += ["rot_0", "rot_1", "rot_2", "rot_3"]
_HARMONIC = 0.5 / np.sqrt(np.pi)  # The constant spherical harmonic. Colours that depend on the view are left out.


@dataclass(frozen=True)
class Placement:
    """Takes a scan into the task's frame: scaled to metres, turned about the fixed x, y and z axes, and then moved."""

    scan: Path
    scale: float = 1.0
    rotation_deg: tuple[float, ...] = (0, 0, 0)
    position_m: tuple[float, ...] = (0, 0, 0)
    draw_table: bool = True


@dataclass(frozen=True)
class Background:
    """Attributes `splats` are keywords for the ray tracer, and `hides` the geoms that are not to be drawn."""

    pictures: tuple[Path, ...] = ()
    splats: dict[str, np.ndarray] = field(default_factory=dict)
    hides: tuple[str, ...] = ("backdrop",)

    def photographs(self, width: int, height: int) -> np.ndarray | None:
        """Each cropped to a frame, in the ray tracer's packed pixels: (photographs, height, width)."""
        return _fitted(self.pictures, width, height) if self.pictures else None


def files(choice: str) -> list[Path]:
    """All that `--env.background` stands for."""
    path = Path(choice).expanduser()
    if path.is_dir():
        pictures = [file for file in visible_files(path) if file.suffix.lower() in _PHOTOGRAPHS]
        require_between(f"The number of {', '.join(_PHOTOGRAPHS)} files in {path}", len(pictures), 1, MAX_PHOTOGRAPHS)
        return pictures
    if not path.is_file():
        raise UserError(f"No background at {path}. Give a photograph, a folder of them, a PLY scan or a YAML file.")
    require_choice("kind of background", path.suffix.lower(), (*_PHOTOGRAPHS, ".ply", *_PLACEMENTS))
    return [path, _placement(path).scan] if path.suffix.lower() in _PLACEMENTS else [path]


def load(choice: str) -> Background | None:
    if choice.startswith(HASHED):
        raise UserError("A record holds only the hash of its background. Name the files with --env.background.")
    if not choice:
        return None
    first, *_ = paths = files(choice)
    if first.suffix.lower() in _PHOTOGRAPHS:
        return Background(tuple(paths))
    placement = _placement(first) if first.suffix.lower() in _PLACEMENTS else Placement(first)
    return Background(splats=_splats(placement), hides=("backdrop", "table")[: 2 - placement.draw_table])


def _placement(path: Path) -> Placement:
    content = read_yaml(path)
    try:
        given = section("key", content, ["scan", "scale", "rotation_deg", "position_m", "draw_table"])
        scan = path.parent / Path(str(given.get("scan", ""))).expanduser()
        if not scan.is_file():
            raise UserError(f"`scan` must name a PLY file, from this file's folder. There is none at {scan}.")
        vectors: dict[str, Any] = {key: given.get(key, [0, 0, 0]) for key in ("rotation_deg", "position_m")}
        for key, values in vectors.items():
            if not isinstance(values, list) or len(values) != 3:
                raise UserError(f"{key} must be three numbers, such as [0, 0, 0].")
            vectors[key] = tuple(number(f"Each value in {key}", value, -1000, 1000) for value in values)
        scale = number("scale", given.get("scale", 1), 1e-6, 1e6)
        return Placement(scan, scale, draw_table=truth("draw_table", given.get("draw_table", True)), **vectors)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


@lru_cache(2)
def _fitted(pictures: tuple[Path, ...], width: int, height: int) -> np.ndarray:
    from PIL import Image, ImageOps

    packed = np.empty((len(pictures), height, width), np.uint32)
    for row, path in enumerate(pictures):
        try:
            with Image.open(path) as picture:
                picture.draft("RGB", (max(width, height),) * 2)
                upright = ImageOps.exif_transpose(picture).convert("RGB")
        except (OSError, Image.DecompressionBombError) as error:
            raise UserError(f"{path} is not a readable photograph ({error}). Save it again as a JPEG.") from None
        packed[row] = np.asarray(ImageOps.fit(upright, (width, height)), np.uint32) @ (1 << 16, 1 << 8, 1)
    return packed


def _splats(placement: Placement) -> dict[str, np.ndarray]:
    """From the PLY layout of Kerbl et al. (2023), which holds logarithms of sizes and logits of opacities."""
    from scipy.spatial.transform import Rotation
    from scipy.special import expit
    from trimesh.exchange.ply import load_ply

    require_between(f"The size of {placement.scan} in bytes", placement.scan.stat().st_size, 1, MAX_SCAN_BYTES)
    try:
        with placement.scan.open("rb") as file:
            element = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
        vertices = element["data"]
        if len(vertices["x"]) != element["length"]:
            raise ValueError(f"it has {len(vertices['x'])} of {element['length']}")
    except (LookupError, ValueError, TypeError) as error:
        raise UserError(f"{placement.scan} is not a whole PLY file of vertices ({error}). Export it again.") from None
    if missing := [name for name in _PROPERTIES if name not in element["properties"]]:
        raise UserError(
            f"{placement.scan} lacks {', '.join(missing)}, so it is a mesh, a point cloud or compressed. "
            "Export the scan as an uncompressed Gaussian-splat PLY."
        )
    table = np.column_stack([vertices[name] for name in _PROPERTIES]).astype(np.float32)
    table[:, 6] = expit(table[:, 6])
    table = table[np.isfinite(table).all(axis=1) & table[:, 10:].any(axis=1)]  # Trainers leave a few that are not.
    if not len(table):
        raise UserError(f"{placement.scan} holds no finite splat. Export it again.")
    position, color, opacity, log_size, quaternion = np.split(table, [3, 6, 7, 10], axis=1)
    turn = Rotation.from_euler("xyz", placement.rotation_deg, degrees=True)
    splats = {
        "position": turn.apply(placement.scale * position) + placement.position_m,
        "rotation": (turn * Rotation.from_quat(quaternion, scalar_first=True)).as_quat(scalar_first=True),
        "scale": placement.scale * np.exp(log_size),
        "rgba": np.hstack([(0.5 + _HARMONIC * color).clip(0, 1), opacity]),
    }
    return {f"splat_{name}": values.astype(np.float32) for name, values in splats.items()}
