"""Reads a recorded SO-100 or SO-101 dataset, in LeRobot's format v2 or v3, and changes nothing in it."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from lerobot_bottle.data.describe import feature_names
from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.files import read_json
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.runtime import STATE, centre_crop

MAX_FRAMES = 10_000_000

_INFO = "meta/info.json"
_OTHER_ARMS = ("koch", "omx", "moss")  # Their joints have the same names.
_FRAMES_AT_ONCE = 32


@dataclass(frozen=True)
class Recording:
    """A recorded episode. Arrays have a row per step.

    Attributes:
        index: Its number in the source.
        shown: For each step, which of the source's frames belongs to it.
        cameras: The source's key for each of ours.
    """

    source: "Source"
    index: int
    instruction: str
    agent_pos: np.ndarray
    action: np.ndarray
    shown: np.ndarray
    cameras: dict[str, str] = field(default_factory=dict)
    seed = None

    def __len__(self) -> int:
        return len(self.action)

    @property
    def shoved(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool)

    def at(self, steps: np.ndarray) -> "Recording":
        """At these steps. Between two, joint values are interpolated and the nearer frame is shown."""
        agent_pos, action = (
            np.column_stack([np.interp(steps, np.arange(len(self)), joint) for joint in track.T]).astype(np.float32)
            for track in (self.agent_pos, self.action)
        )
        return replace(self, agent_pos=agent_pos, action=action, shown=self.shown[np.rint(steps).astype(int)])

    def frames(self, key: str, height: int, width: int) -> Iterator[np.ndarray]:
        """A camera's frames by the contract's crop rule, a few at a time."""
        frames = self.source.frames(self.cameras.get(key, key), self.index, self.shown)
        return map(np.array, batched((_fitted(frame, height, width) for frame in frames), _FRAMES_AT_ONCE))


def _fitted(frame: av.VideoFrame, height: int, width: int) -> np.ndarray:
    scale = max(height / frame.height, width / frame.width)
    rows, columns = round(frame.height * scale), round(frame.width * scale)
    image = frame.to_ndarray(format="rgb24", height=rows, width=columns, interpolation="AREA")
    return image[centre_crop(rows, columns, height, width)]


def find_dataset(name: str) -> Path:
    """A folder, a name under HF_LEROBOT_HOME, or a Hub repo, which is downloaded."""
    from huggingface_hub import snapshot_download
    from lerobot.utils.constants import HF_LEROBOT_HOME

    for root in (Path(name).expanduser(), HF_LEROBOT_HOME / name):
        if (root / _INFO).is_file():
            return root
    try:
        if name.count("/") != 1 or Path(name).expanduser().exists():
            raise FileNotFoundError(f"No folder there holds {_INFO}.")
        return Path(snapshot_download(name, repo_type="dataset"))
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"No LeRobot dataset at {name!r}. {reason} Give its folder or its Hub repo id.") from None


def split_episodes(frames: pa.Table) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Each episode's states and actions, by its index."""
    frames = frames.sort_by([("episode_index", "ascending"), ("frame_index", "ascending")])
    indices, starts = np.unique(frames["episode_index"].to_numpy(), return_index=True)
    tracks = (frames[key].combine_chunks().flatten().to_numpy(zero_copy_only=False) for key in (STATE, "action"))
    states, actions = (np.split(track.reshape(len(frames), -1), starts[1:]) for track in tracks)
    return dict(zip(indices.tolist(), zip(states, actions, strict=True), strict=True))


class Source:
    """Attributes `recordings` are in the source's own units and rate, with the joints in our order."""

    def __init__(self, root: Path) -> None:
        self.root = root
        with self._reading(_INFO):
            self._info = info = read_json(root / _INFO)
            version = str(info["codebase_version"])
            if not version.startswith(("v2.", "v3.")):
                raise UserError(f"{root} is in format {version}. This release reads v2.0, v2.1 and v3.0.")
            if any(arm in str(info.get("robot_type")).lower() for arm in _OTHER_ARMS):
                raise UserError(f"{root} was recorded on a {info['robot_type']}, and not on an SO-100 or SO-101.")
            self._old, self.fps = version.startswith("v2."), info["fps"]
            require_between(f"The fps of {root}", self.fps, 1, 1000)
            require_between(f"The number of frames in {root}", info["total_frames"], 1, MAX_FRAMES)
            pictures = {k: f for k, f in info["features"].items() if f["dtype"] in ("video", "image")}
            self.cameras = [key for key, feature in pictures.items() if 3 in feature["shape"] and "depth" not in key]
            columns = [self._joint_columns(key) for key in (STATE, "action")]
        with self._reading("meta"):
            self._episodes, tasks = self._read_meta()
            files = dict.fromkeys(self._path("data_path", index, "data") for index in self._episodes)
        self.recordings: list[Recording] = []
        for path in files:
            with self._reading(path.relative_to(root)):
                self.recordings += self._read_data(path, columns, tasks)
        if lost := sorted(self._episodes.keys() - {recording.index for recording in self.recordings}):
            raise UserError(f"{root} lists episode {lost[0]}, and has no frames of it. Restore or download it again.")

    @contextmanager
    def _reading(self, part: Path | str) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError, av.FFmpegError) as error:
            reason = f"{type(error).__name__}: {str(error)[:200]}"
            raise UserError(f"{self.root / part} is unreadable ({reason}). Restore or download it again.") from None

    def _joint_columns(self, key: str) -> list[int]:
        feature = self._info["features"][key]
        given = feature_names(feature) or []
        names = [str(name).lower().removeprefix("main_").removesuffix(".pos") for name in given]
        if set(SO101.joints) <= set(names):
            return [names.index(joint) for joint in SO101.joints]
        # Numbered joints say nothing, and every driver of these arms has had the same order.
        numbered = all(name[-1:].isdigit() for name in names) and "so" in str(self._info.get("robot_type")).lower()
        if numbered and list(feature["shape"]) == [len(SO101.joints)]:
            return list(range(len(SO101.joints)))
        raise UserError(
            f"{key} in {self.root} has {', '.join(map(str, given)) or 'no names'}. One SO-100 or SO-101 has "
            f"{', '.join(SO101.joints)}. If that is what they are, name them so in a copy's {_INFO}."
        )

    def _read_meta(self) -> tuple[dict[int, dict[str, Any]], dict[int, str]]:
        meta = self.root / "meta"
        if self._old:
            rows, named = (
                [json.loads(line) for line in (meta / name).read_bytes().splitlines() if line.strip()]
                for name in ("episodes.jsonl", "tasks.jsonl")
            )
            tasks = {row["task_index"]: row["task"] for row in named}
        else:
            rows = []
            for path in sorted(meta.glob("episodes/*/*.parquet")):
                kept = [name for name in pq.read_schema(path).names if not name.startswith("stats/")]
                rows += pq.read_table(path, columns=kept).to_pylist()
            tasks = {index: task for task, index in pd.read_parquet(meta / "tasks.parquet")["task_index"].items()}
        if len(rows) != self._info["total_episodes"]:
            raise ValueError(f"it lists {len(rows)} of {self._info['total_episodes']} episodes")
        return {row["episode_index"]: row for row in rows}, tasks

    def _path(self, template: str, index: int, part: str, **more: str) -> Path:
        if self._old:
            place = {"episode_index": index, "episode_chunk": index // self._info["chunks_size"]}
        else:
            place = {name: self._episodes[index][f"{part}/{name}"] for name in ("chunk_index", "file_index")}
        relative = Path(os.path.normpath(self._info[template].format(**place, **more)))
        if relative.is_absolute() or ".." in relative.parts:
            raise ValueError(f"{template} leads out of the dataset")
        return self.root / relative

    def _read_data(self, path: Path, columns: list[list[int]], tasks: dict[int, str]) -> Iterator[Recording]:
        table = pq.read_table(path, columns=["episode_index", "frame_index", "task_index", STATE, "action"])
        task_of = dict(zip(table["episode_index"].to_pylist(), table["task_index"].to_pylist(), strict=True))
        for index, tracks in split_episodes(table).items():
            if index not in self._episodes:
                continue
            state, action = (track[:, order] for track, order in zip(tracks, columns, strict=True))
            if len(state) != (length := self._episodes[index]["length"]):
                raise ValueError(f"episode {index} has {len(state)} of its {length} frames")
            yield Recording(self, index, str(tasks[task_of[index]]), state, action, np.arange(len(state)))

    def frames(self, key: str, index: int, wanted: np.ndarray) -> Iterator[av.VideoFrame]:
        """An episode's frames by their numbers, which ascend and may repeat."""
        video = self._info["features"][key]["dtype"] == "video"
        with self._reading(f"{key} of episode {index}"):
            frames = self._video_frames(key, index) if video else self._stored_frames(key, index)
            place, frame = -1, None
            for number in wanted:
                while frame is None or place < number:
                    place, frame = next(frames, (place, None))
                    if frame is None:
                        raise ValueError(f"it ends before frame {number}")
                yield frame

    def _video_frames(self, key: str, index: int) -> Iterator[tuple[int, av.VideoFrame]]:
        start_s = 0 if self._old else self._episodes[index][f"videos/{key}/from_timestamp"]
        path = self._path("video_path", index, f"videos/{key}", video_key=key)
        with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
            container.streams.video[0].thread_type = "AUTO"
            container.seek(int(start_s * av.time_base))
            for frame in container.decode(video=0):
                yield round((frame.time - start_s) * self.fps), frame

    def _stored_frames(self, key: str, index: int) -> Iterator[tuple[int, av.VideoFrame]]:
        path, episode = self._path("data_path", index, "data"), [("episode_index", "=", index)]
        table = pq.read_table(path, columns=["frame_index", key], filters=episode).sort_by("frame_index")
        for place, image in enumerate(table[key]):
            picture = Image.open(io.BytesIO(image["bytes"].as_py()), formats=["PNG", "JPEG"])
            yield place, av.VideoFrame.from_ndarray(np.asarray(picture.convert("RGB")), format="rgb24")
