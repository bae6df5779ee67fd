"""The two ways to store a dataset's images: every frame as video, or a sample of them as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from lerobot.datasets.utils import DEFAULT_VIDEO_PATH
from lerobot.datasets.video_utils import get_video_info

from lerobot_bottle.contract import IMAGES, Description
from lerobot_bottle.data import CACHE_FORMAT, MARKS, PATCH
from lerobot_bottle.data.source import Recording
from lerobot_bottle.data.stats import Stats, image_stats, like_a_degree, sample_pixels
from lerobot_bottle.files import atomic
from lerobot_bottle.rollout import Episode
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED
from lerobot_bottle.tasks.task import Task
from lerobot_bottle.video import mp4_writer, replay

if TYPE_CHECKING:
    from lerobot_bottle.sim.cameras import Cameras

FRAMES_PATH = "frames/{key}/chunk-{chunk_index:03d}/file-{file_index:03d}.npy"
FRAME_INDEX = "index"

_STILL_STEPS, _STILL_DEG, _STILL_THINNING = 8, 1.5, 3


class Drawn(TypedDict):
    """The contents of some episodes' files by key, and each episode's image statistics."""

    arrays: dict[str, np.ndarray]
    stats: list[Stats]


class Images(ABC):
    episodes_per_file: int
    storage_format: str | None = None

    def __init__(self, described: Description, task: Task | None = None) -> None:
        """`task` draws scripted episodes. Recordings bring their own frames."""
        self._task: Any = task
        self._fps, terms = described["rates_hz"]["control"], described["observations"]
        self._keys = {key.removeprefix(IMAGES): key for key in terms if key.startswith(IMAGES)}
        self._size: tuple[int, int] = next((tuple(terms[key]["shape"][1:]) for key in self._keys.values()), (1, 1))

    @abstractmethod
    def draw(self, episodes: Sequence[Episode | Recording]) -> Drawn:
        """The slow part, which any process may do."""

    @abstractmethod
    def write(self, root: Path, place: dict[str, int], drawn: Drawn, starts: np.ndarray) -> list[dict[str, Any]]:
        """Store it for episodes that begin at the dataset indices `starts`. Returns each one's columns of metadata."""

    def features(self, root: Path) -> dict[str, dict[str, Any]]:
        feature = {"dtype": "image", "shape": (*self._size, 3), "names": ["height", "width", "channels"]}
        return {key: dict(feature) for key in self._keys.values()}


class Videos(Images):
    episodes_per_file = 8

    def draw(self, episodes: Sequence[Episode | Recording]) -> Drawn:
        stats, videos = [], {name: BytesIO() for name in self._keys}
        with ExitStack() as files:
            # A keyframe every second frame is LeRobot's choice too: training reads frames in random order.
            writers = {
                name: files.enter_context(mp4_writer(v, self._fps, *self._size, 2)) for name, v in videos.items()
            }
            for episode in episodes:
                samples: dict[str, list[np.ndarray]] = {key: [] for key in self._keys.values()}
                for part in self._pictures(episode) if writers else ():
                    for name, frames in part.items():
                        writers[name].write(frames)
                        samples[self._keys[name]].append(sample_pixels(frames[::4]))
                stats.append({key: image_stats(np.concatenate(parts)) for key, parts in samples.items()})
        arrays = {self._keys[name]: np.frombuffer(video.getbuffer(), np.uint8) for name, video in videos.items()}
        return {"arrays": arrays, "stats": stats}

    def write(self, root: Path, place: dict[str, int], drawn: Drawn, starts: np.ndarray) -> list[dict[str, Any]]:
        for key, video in drawn["arrays"].items():
            with atomic(root / DEFAULT_VIDEO_PATH.format(video_key=key, **place)) as partial:
                video.tofile(partial)
        spans = (
            {**place, "from_timestamp": a, "to_timestamp": b} for a, b in pairwise((starts - starts[0]) / self._fps)
        )
        return [{f"videos/{key}/{k}": v for key in self._keys.values() for k, v in span.items()} for span in spans]

    def _pictures(self, episode: Episode | Recording) -> Iterator[dict[str, np.ndarray]]:
        if isinstance(episode, Episode):
            return replay(self._task.cameras, episode)
        return ({name: part} for name, key in self._keys.items() for part in episode.frames(key, *self._size))

    def features(self, root: Path) -> dict[str, dict[str, Any]]:
        features = super().features(root)
        for key, feature in features.items():
            first = root / DEFAULT_VIDEO_PATH.format(video_key=key, chunk_index=0, file_index=0)
            feature.update(dtype="video", info=get_video_info(first))
        return features


class SampledFrames(Images):
    """One frame in `stride`, fewer while the arm holds still, and none during a shove. `cache.py` reads them.

    Each scripted frame has an appearance of its own, so a network cannot recognise an episode by its colours.
    Recordings are scarce, so all of their frames in motion are kept.
    """

    storage_format = CACHE_FORMAT

    def __init__(self, task: Task, stride: int) -> None:
        super().__init__(task.options.describe(), task)
        self._stride, self._still_range = stride, _STILL_DEG * like_a_degree(task.info.state.values())
        self.episodes_per_file = int(np.clip(1_000_000 // np.prod(self._size), 1, 128))

    def _steps(self, episode: Episode | Recording) -> np.ndarray:
        steps = np.arange(len(episode))
        ahead = episode.agent_pos[np.minimum(steps + _STILL_STEPS, steps[-1])]
        still = (np.abs(ahead - episode.agent_pos) < self._still_range).all(axis=1)
        stride = np.where(still, _STILL_THINNING * self._stride, 1 if episode.seed is None else self._stride)
        due = ((steps + (episode.seed or 0)) % stride == 0) | (steps == 0)
        return steps[due & ~episode.shoved]

    def draw(self, episodes: Sequence[Episode | Recording]) -> Drawn:
        steps = [self._steps(episode) for episode in episodes]
        counts, starts = list(map(len, steps)), np.cumsum([0, *map(len, episodes[:-1])])
        arrays = {FRAME_INDEX: np.repeat(starts, counts) + np.concatenate(steps)}
        if self._keys:
            pairs: Any = list(zip(episodes, steps, strict=True))
            arrays |= self._decoded(pairs) if isinstance(episodes[0], Recording) else self._drawn(pairs)
        stats = [
            {key: image_stats(sample_pixels(arrays[key][end - count : end : 4])) for key in self._keys.values()}
            for count, end in zip(counts, np.cumsum(counts), strict=True)
        ]
        return {"arrays": arrays, "stats": stats}

    def write(self, root: Path, place: dict[str, int], drawn: Drawn, starts: np.ndarray) -> list[dict[str, Any]]:
        for key, array in (drawn["arrays"] | {FRAME_INDEX: starts[0] + drawn["arrays"][FRAME_INDEX]}).items():
            with atomic(root / FRAMES_PATH.format(key=key, **place)) as partial, partial.open("wb") as file:
                np.save(file, np.ascontiguousarray(array))
        return [{} for _ in starts[1:]]

    def _drawn(self, pairs: list[tuple[Episode, np.ndarray]]) -> dict[str, np.ndarray]:
        steps = np.concatenate([rows for _, rows in pairs])
        seeds = np.concatenate([np.full(len(rows), episode.seed) for episode, rows in pairs])
        qpos = np.concatenate([episode.qpos[rows] for episode, rows in pairs])
        looks = FIRST_TRAINING_SEED + (2**50 * uniform(seeds, "look", step=steps)[:, 0]).astype(int)
        frames = self._cameras.render(seeds, steps, qpos, looks)
        arrays = {key: frames[name][..., :3] for name, key in self._keys.items()}
        for name, key in self._keys.items() if self._task.info.marked else ():
            rows, columns = (side // PATCH for side in self._size)
            marked = frames[name][:, : rows * PATCH, : columns * PATCH, 3]
            arrays[MARKS + key] = marked.reshape(-1, rows, PATCH, columns, PATCH).sum(axis=(2, 4), dtype=np.uint8)
        return arrays

    @cached_property
    def _cameras(self) -> "Cameras":
        task = self._task
        return task.make_cameras(list(self._keys), *self._size, task.options.shadows, task.info.marked)

    def _decoded(self, pairs: list[tuple[Recording, np.ndarray]]) -> dict[str, np.ndarray]:
        return {
            key: np.concatenate([part for episode, rows in pairs for part in episode.at(rows).frames(key, *self._size)])
            for key in self._keys.values()
        }
