"""Episodes as pictures: MP4 files, and what people watch in them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

from lerobot_bottle.files import atomic
from lerobot_bottle.rollout import Episode
from lerobot_bottle.sim.cameras import Cameras
from lerobot_bottle.tasks.task import Task

_FRAMES_AT_ONCE = 32


@contextmanager
def mp4_writer(path: Path, fps: int, height: int, width: int, keyframe_every: int) -> Iterator["Mp4Writer"]:
    """An H.264 file, which appears at `path` when it is whole."""
    av.logging.set_level(None)  # LeRobot turns FFmpeg's log on, where the encoder prints 15 lines a file.
    with atomic(path) as partial, av.open(str(partial), "w", format="mp4") as container:
        settings = {"crf": "20", "preset": "veryfast", "g": str(keyframe_every), "bf": "0"}
        stream = container.add_stream("libx264", rate=fps, options=settings)
        stream.height, stream.width = height, width
        stream.pix_fmt = "yuv444p" if height % 2 or width % 2 else "yuv420p"  # The usual one needs even sides.
        yield Mp4Writer(stream)
        container.mux(stream.encode())


class Mp4Writer:
    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream

    def write(self, frames: Iterable[np.ndarray]) -> None:
        for frame in frames:
            self._stream.container.mux(self._stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))


def replay(cameras: Cameras, episode: Episode, every: int = 1) -> Iterator[dict[str, np.ndarray]]:
    """An episode's frames by camera, a few at a time, so that memory does not grow with its length."""
    steps = np.arange(0, len(episode), every)
    for part in np.array_split(steps, -(-len(steps) // _FRAMES_AT_ONCE)):
        yield cameras.render(np.full(len(part), episode.seed), part, episode.qpos[part])


def watch(task: Task, episodes: list[Episode], every: int = 1) -> Iterator[np.ndarray]:
    """The scene with a caption, and beside it what the robot's cameras see, at their own resolution."""
    overview = task.overview_camera
    height, width = overview.size
    side = height // len(task.options.camera_names) // 2 * 2
    for episode in tqdm(episodes, desc="Drawing", unit="episode"):
        caption = f"seed {episode.seed}: {episode.outcome.label}"
        for scene, seen in zip(replay(overview, episode, every), replay(task.cameras, episode, every), strict=True):
            for index, frame in enumerate(scene["overview"]):
                picture = Image.new("RGB", (width + side, height))
                picture.paste(Image.fromarray(frame))
                labels = {(6, 4): caption}
                for row, (name, frames) in enumerate(seen.items()):
                    view = Image.fromarray(frames[index])
                    scale = side / max(view.size)
                    size = (max(1, round(view.width * scale)), max(1, round(view.height * scale)))
                    picture.paste(view.resize(size, Image.Resampling.NEAREST), (width, row * side))
                    labels[width + 4, row * side + 4] = name
                for corner, text in labels.items():
                    ImageDraw.Draw(picture).text(corner, text, font_size=13, stroke_width=1, stroke_fill="black")
                yield np.asarray(picture)


def write_video(path: Path, task: Task, episodes: list[Episode], every: int = 1) -> None:
    """Save `watch` as an MP4 in real time, with one picture `every` so many control steps."""
    frames = watch(task, episodes, every)
    first = next(frames)
    with mp4_writer(path, task.info.fps // every, first.shape[0], first.shape[1], keyframe_every=60) as writer:
        writer.write([first])
        writer.write(frames)
