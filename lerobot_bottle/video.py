"""Episodes as pictures: MP4 files, and what people watch in them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import av
import numpy as np
from PIL import Image, ImageDraw, ImageOps
from tqdm import tqdm

from lerobot_bottle.files import atomic
from lerobot_bottle.rollout import Episode
from lerobot_bottle.tasks.task import Task

if TYPE_CHECKING:
    from lerobot_bottle.sim.cameras import Cameras

_FRAMES_AT_ONCE = 32


@contextmanager
def mp4_writer(
    file: Path | BinaryIO, fps: int, height: int, width: int, keyframe_every: int, crf: int = 20
) -> Iterator["Mp4Writer"]:
    """H.264, whose bytes do not depend on the number of cores."""
    av.logging.set_level(None)  # LeRobot turns FFmpeg's log on, where the encoder prints 15 lines a file.
    with av.open(file, "w", format="mp4") as container:
        settings = {"crf": str(crf), "preset": "veryfast", "g": str(keyframe_every), "bf": "0", "threads": "1"}
        stream = container.add_stream("libx264", rate=fps, options=settings)
        stream.height, stream.width = height, width
        stream.pix_fmt = "yuv444p" if height % 2 or width % 2 else "yuv420p"  # The usual one needs even sides.
        yield Mp4Writer(container, stream)
        container.mux(stream.encode())


class Mp4Writer:
    def __init__(self, container: av.container.OutputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream = container, stream

    def write(self, frames: Iterable[np.ndarray]) -> None:
        for frame in frames:
            self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))


def replay(cameras: "Cameras", episode: Episode, every: int = 1) -> Iterator[dict[str, np.ndarray]]:
    """An episode's frames by camera, a few at a time, so that memory does not grow with its length."""
    steps = np.arange(0, len(episode), every)
    for part in np.array_split(steps, -(-len(steps) // _FRAMES_AT_ONCE)):
        yield cameras.render(np.full(len(part), episode.seed), part, episode.qpos[part])


def watch(task: Task, episodes: list[Episode], every: int = 1) -> Iterator[list[np.ndarray]]:
    """Each episode's pictures, one `every` so many control steps."""
    for episode in tqdm(episodes, desc="Drawing", unit="episode"):
        caption = f"seed {episode.seed}: {episode.outcome.label}"
        parts = zip(replay(task.overview_camera, episode, every), replay(task.cameras, episode, every), strict=True)
        moments = (
            (frame, {name: frames[index] for name, frames in seen.items()})
            for scene, seen in parts
            for index, frame in enumerate(scene["overview"])
        )
        yield [
            _compose(frame, _marked(task, episode, every * index, views), caption)
            for index, (frame, views) in enumerate(moments)
        ]


def _marked(task: Task, episode: Episode, step: int, views: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    evidence = {name: values[step - 1] for name, values in episode.evidence.items() if step}
    name, picture = next((name, Image.fromarray(view)) for name, view in views.items())
    unit = picture.height / 2
    for color, x, y, size in task.marks(episode.environment_state[step], evidence):
        middle, half = np.array([picture.width / 2 + x * unit, (1 + y) * unit]), max(size * unit / 2, 2)
        ImageDraw.Draw(picture).rectangle([*(middle - half), *(middle + half)], outline=color, width=2)
    return views | {name: np.asarray(picture)}


def _compose(scene: np.ndarray, views: dict[str, np.ndarray], caption: str) -> np.ndarray:
    """The scene with a caption, and beside it what the robot's cameras see, at their own resolution."""
    height, width, _ = scene.shape
    side = height // len(views) // 2 * 2
    picture = Image.new("RGB", (width + side, height))
    picture.paste(Image.fromarray(scene))
    labels = {(6, 4): caption}
    for row, (name, view) in enumerate(views.items()):
        fitted = ImageOps.contain(Image.fromarray(view), (side, side), Image.Resampling.NEAREST)
        picture.paste(fitted, (width, row * side))
        labels[width + 4, row * side + 4] = name
    for corner, text in labels.items():
        ImageDraw.Draw(picture).text(corner, text, font_size=13, stroke_width=1, stroke_fill="black")
    return np.asarray(picture)


def write_video(path: Path, pictures: Iterable[np.ndarray], fps: int) -> None:
    first = next(rest := iter(pictures))
    with atomic(path) as new, mp4_writer(new, fps, first.shape[0], first.shape[1], keyframe_every=60, crf=27) as writer:
        writer.write(chain([first], rest))


def write_animation(path: Path, pictures: list[np.ndarray], fps: float) -> None:
    """A WebP, which plays by itself wherever Markdown shows a picture."""
    first, *rest = map(Image.fromarray, pictures)
    with atomic(path) as partial:
        first.save(partial, "webp", save_all=True, append_images=rest, duration=round(1000 / fps), quality=50)
