"""Writes LeRobot's v3 layout a few episodes at a time.

LeRobot's own writer is several times slower, and leaves unreadable files unless it is closed properly. Here every
file is written once and renamed into place. A file of `meta/episodes` commits its episodes, and the totals follow
from those files, so a writer that is opened again carries on after the last one.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lerobot.datasets.compute_stats import aggregate_stats
from lerobot.datasets.utils import (
    DEFAULT_CHUNK_SIZE,
    DEFAULT_DATA_PATH,
    DEFAULT_EPISODES_PATH,
    DEFAULT_TASKS_PATH,
    INFO_PATH,
    STATS_PATH,
    DatasetInfo,
    serialize_dict,
)
from lerobot.utils.constants import ACTION, DEFAULT_FEATURES, OBS_ENV_STATE, OBS_STATE

from lerobot_bottle.contract import Description
from lerobot_bottle.data import ACTION_OFFSET, COUNTS, DISTURBED
from lerobot_bottle.data.images import Drawn, Images
from lerobot_bottle.data.source import Recording
from lerobot_bottle.data.stats import Stats, feature_stats
from lerobot_bottle.files import atomic, write_json
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.rollout import Episode

_OFFSET_STEPS = 8
_TRACKS = {ACTION: "action", OBS_STATE: "agent_pos", OBS_ENV_STATE: "environment_state"}


class DatasetWriter:
    """`instructions` are all that its episodes have. A scripted episode has the first, and a seed from `first_seed`."""

    def __init__(
        self,
        root: Path,
        described: Description,
        robot: Robot,
        instructions: list[str],
        images: Images,
        first_seed: int = 0,
    ) -> None:
        self._root, self._robot, self._images, self._first_seed = root, robot, images, first_seed
        self._fps = described["rates_hz"]["control"]
        self._tasks = {instruction: index for index, instruction in enumerate(instructions)}
        # Privileged state is left out of camera datasets: stock policies would read it unasked.
        self._vectors = {
            key: {"dtype": "float32", "shape": (len(term["names"]),), "names": term["names"]}
            for key, term in {ACTION: described["action"], **described["observations"]}.items()
            if key in _TRACKS
        }
        self.episodes, self._frames, self._files = 0, 0, 0
        self.seeds: list[int] = []  # Of the scripted episodes, which come last.
        self._stats: list[Stats] = []
        while (path := self._path(DEFAULT_EPISODES_PATH)).is_file():
            self._count(pq.read_table(path).to_pylist())
        if self.episodes:
            self._write_totals()

    @property
    def next_seed(self) -> int:
        return self.seeds[-1] + 1 if self.seeds else self._first_seed

    @property
    def counts(self) -> dict[str, int]:
        return {"attempted": self.next_seed - self._first_seed, "kept": len(self.seeds)}

    @property
    def _place(self) -> dict[str, int]:
        return dict(zip(("chunk_index", "file_index"), divmod(self._files, DEFAULT_CHUNK_SIZE), strict=True))

    def _path(self, template: str) -> Path:
        return self._root / template.format(**self._place)

    def append(self, episodes: Sequence[Episode | Recording], source: str, drawn: Drawn | None = None) -> None:
        """`drawn` is their images, if those are made already."""
        starts = self._frames + np.cumsum([0, *map(len, episodes)])
        drawn = drawn or self._images.draw(episodes)
        extras = self._images.write(self._root, self._place, drawn, starts)
        tables, rows = [], []
        for offset, (episode, columns, stats) in enumerate(zip(episodes, extras, drawn["stats"], strict=True)):
            vectors = {key: getattr(episode, _TRACKS[key]) for key in self._vectors}
            stats = {**stats, **{key: feature_stats(values) for key, values in vectors.items()}}
            if episode.action.shape == episode.agent_pos.shape:
                offsets = episode.action[_OFFSET_STEPS:] - episode.agent_pos[:-_OFFSET_STEPS]
                stats[ACTION_OFFSET] = feature_stats(offsets)
            instruction = episode.instruction if isinstance(episode, Recording) else next(iter(self._tasks))
            tables.append(
                self._frame_table(vectors, episode.shoved, self.episodes + offset, starts[offset], instruction)
            )
            rows.append(
                {
                    "episode_index": self.episodes + offset,
                    "tasks": [instruction],
                    "length": len(episode),
                    "dataset_from_index": starts[offset],
                    "dataset_to_index": starts[offset + 1],
                    "seed": episode.seed,
                    "source": source,
                    **{f"{part}/{k}": v for part in ("data", "meta/episodes") for k, v in self._place.items()},
                    **columns,
                    **{f"stats/{key}/{k}": v.tolist() for key in stats for k, v in stats[key].items()},
                }
            )
        with atomic(self._path(DEFAULT_EPISODES_PATH)) as commit, atomic(self._path(DEFAULT_DATA_PATH)) as data:
            pq.write_table(pa.concat_tables(tables), data)
            seeds = pa.array([row["seed"] for row in rows], pa.int64())  # Typed, since recordings have none.
            listing = pa.Table.from_pylist(rows)
            pq.write_table(listing.set_column(listing.column_names.index("seed"), "seed", seeds), commit)
        self._count(rows)
        self._write_totals()

    def _frame_table(
        self, vectors: dict[str, np.ndarray], shoved: np.ndarray, index: int, start: int, instruction: str
    ) -> pa.Table:
        steps = np.arange(len(shoved))
        return pa.table(
            {
                **{key: pa.FixedSizeListArray.from_arrays(v.ravel(), v.shape[1]) for key, v in vectors.items()},
                DISTURBED: shoved,
                "timestamp": (steps / self._fps).astype(np.float32),
                "frame_index": steps,
                "episode_index": np.full_like(steps, index),
                "index": start + steps,
                "task_index": np.full_like(steps, self._tasks[instruction]),
            }
        )

    def _count(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            stats: Stats = {}
            for column, value in row.items():
                if column.startswith("stats/"):
                    _, key, name = column.split("/")
                    stats.setdefault(key, {})[name] = np.array(value)
            self._stats.append(stats)
        self._stats = [dict(sorted(aggregate_stats(self._stats).items()))]
        self.episodes += len(rows)
        self.seeds += [row["seed"] for row in rows if row["seed"] is not None]
        self._frames = int(rows[-1]["dataset_to_index"])
        self._files += 1

    def _write_totals(self) -> None:
        if not (self._root / DEFAULT_TASKS_PATH).is_file():
            with atomic(self._root / DEFAULT_TASKS_PATH) as partial:
                tasks = pd.DataFrame({"task_index": [*self._tasks.values()]}, pd.Index([*self._tasks], name="task"))
                tasks.to_parquet(partial)
        disturbed = {DISTURBED: {"dtype": "bool", "shape": (1,), "names": None}}
        info = DatasetInfo(
            codebase_version="v3.0",
            fps=self._fps,
            features={**self._vectors, **self._images.features(self._root), **disturbed, **DEFAULT_FEATURES},
            total_episodes=self.episodes,
            total_frames=self._frames,
            total_tasks=len(self._tasks),
            robot_type=self._robot.lerobot_type,
            splits={"train": f"0:{self.episodes}"},
            storage_format=self._images.storage_format,
        )
        write_json(self._root / STATS_PATH, serialize_dict(self._stats[0]))
        write_json(self._root / COUNTS, self.counts)
        write_json(self._root / INFO_PATH, info.to_dict())
