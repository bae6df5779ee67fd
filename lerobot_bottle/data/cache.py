"""Reads a training cache for `lerobot-train`, through LeRobot's dataset-reader hook."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from lerobot.datasets.dataset_metadata import LeRobotDatasetMetadata
from lerobot.datasets.dataset_reader import BaseDatasetReader
from lerobot.utils.constants import ACTION

from lerobot_bottle.data import DISTURBED, MARKS
from lerobot_bottle.data.describe import provenance
from lerobot_bottle.data.images import FRAME_INDEX, FRAMES_PATH


class CacheReader(BaseDatasetReader):
    """States and actions are whole, and images are memory-mapped.

    Only some frames have images, so the indices of an episode are spread evenly over those. An action chunk is
    marked as padding from the next shove on, since nothing in the frame foretells it. In a mix, the recordings'
    share of the indices is spread over them.
    """

    def __init__(
        self,
        meta: LeRobotDatasetMetadata,
        episodes: list[int] | None,
        delta_timestamps: dict[str, list[float]] | None,
        image_transforms: Callable | None,
        return_uint8: bool,
        **_: Any,
    ) -> None:
        self.episodes, self._image_transforms, self._return_uint8 = episodes, image_transforms, return_uint8
        self._root, self._task = Path(meta.root), meta.tasks.index[0]
        self._deltas = {
            key: np.rint(np.multiply(t, meta.fps)).astype(int) for key, t in (delta_timestamps or {}).items()
        }
        self._cameras = list(meta.camera_keys)
        if any(self._deltas[key].tolist() != [0] for key in self._cameras if key in self._deltas):
            raise ValueError(
                "A training cache has no consecutive images. Make a dataset with `lerobot-bottle collect`."
            )
        rows = meta.episodes.with_format("numpy")[: meta.total_episodes]
        places = dict.fromkeys(zip(rows["data/chunk_index"], rows["data/file_index"], strict=True))
        self._places = [{"chunk_index": int(chunk), "file_index": int(file)} for chunk, file in places]
        table = pa.concat_tables(pq.read_table(self._root / meta.data_path.format(**p)) for p in self._places)
        self._vectors = {
            key: table[key].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
            for key in table.column_names
            if pa.types.is_fixed_size_list(table[key].type)
        }
        self._episode = table["episode_index"].to_numpy()
        self._start, self._end = rows["dataset_from_index"], rows["dataset_to_index"]
        self._shoves = np.append(np.flatnonzero(table[DISTURBED].to_numpy()), len(table))

        indices = [self._load(FRAME_INDEX, place) for place in self._places]
        self._sample_frame = np.concatenate(indices)
        self._sample_place = np.array([(file, row) for file, rows in enumerate(indices) for row in range(len(rows))])
        self._first_sample = np.searchsorted(self._sample_frame, np.append(self._start, len(table)))
        chosen = np.isin(self._episode, np.arange(len(self._start)) if episodes is None else episodes)
        self._frames = self._drawn = np.flatnonzero(chosen)
        if mix := (provenance(self._root) or {}).get("recordings"):
            recorded = self._episode[self._frames] < mix["episodes"]
            if recorded.any() and not recorded.all():
                count = round(mix["share"] * len(recorded))
                kinds = ((self._frames[recorded], count), (self._frames[~recorded], len(recorded) - count))
                self._drawn = np.concatenate([rows[np.arange(n) * len(rows) // max(n, 1)] for rows, n in kinds])

    def _load(self, key: str, place: dict[str, int]) -> np.ndarray:
        return np.asarray(np.load(self._root / FRAMES_PATH.format(key=key, **place), mmap_mode="r"))

    @cached_property
    def _images(self) -> dict[str, list[np.ndarray]]:
        """Opened on first use, so that loader workers map the files and are not sent their contents."""
        marks = [
            MARKS + key
            for key in self._cameras
            if (self._root / FRAMES_PATH.format(key=MARKS + key, **self._places[0])).is_file()
        ]
        return {key: [self._load(key, place) for place in self._places] for key in self._cameras + marks}

    @property
    def num_frames(self) -> int:
        return len(self._frames)

    @property
    def num_episodes(self) -> int:
        return len(self._start if self.episodes is None else self.episodes)

    @property
    def absolute_to_relative_idx(self) -> Mapping[int, int] | None:
        return None if self.episodes is None else {frame: i for i, frame in enumerate(self._frames.tolist())}

    def get_item(self, idx: int) -> dict[str, Any]:
        return self.get_items([idx])[0]

    def get_items(self, indices: list[int]) -> list[dict[str, Any]]:
        asked = self._drawn[indices]
        episode = self._episode[asked]
        start, end = self._start[episode], self._end[episode]
        first, stop = self._first_sample[episode], self._first_sample[episode + 1]
        sample = first + (asked - start) * (stop - first) // (end - start)
        frame = self._sample_frame[sample]
        arrays = {"index": frame, "episode_index": episode}
        for key, values in self._vectors.items():
            if key not in self._deltas:
                arrays[key] = values[frame]
                continue
            wanted = frame[:, None] + self._deltas[key]
            known_until = np.minimum(end, self._shoves[np.searchsorted(self._shoves, frame)]) if key == ACTION else end
            arrays[key] = values[np.clip(wanted, start[:, None], end[:, None] - 1)]
            arrays[f"{key}_is_pad"] = (wanted < start[:, None]) | (wanted >= known_until[:, None])
        columns = {key: torch.from_numpy(array).unbind() for key, array in arrays.items()}
        for key, files in self._images.items():
            images = torch.from_numpy(np.stack([files[file][row] for file, row in self._sample_place[sample]]))
            if key.startswith(MARKS):
                columns[key] = images.unbind()
                continue
            images = images.permute(0, 3, 1, 2) if self._return_uint8 else images.permute(0, 3, 1, 2) / 255
            columns[key] = tuple(map(self._image_transforms, images)) if self._image_transforms else images.unbind()
            if key in self._deltas:
                columns[key] = tuple(image[None] for image in columns[key])
        return [dict(zip(columns, item, strict=True), task=self._task) for item in zip(*columns.values(), strict=True)]


DATASET_READER = CacheReader


def localize_root(*_: Any, **__: Any) -> Path:
    """LeRobot offers remote roots to every registered format."""
    raise FileNotFoundError("Training caches are local.")
