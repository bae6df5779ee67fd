"""Writing and reading demonstrations, beside LeRobot's default writer and reader.

python scripts/benchmark_data.py [EPISODES]

Both writers get the same episodes, and both times include playing and rendering them. The readers feed batches of 64
with 16 actions each, in random order and in the training's own process.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.utils.constants import ACTION, OBS_STATE
from torch.utils.data import DataLoader

import lerobot_env_bottle  # noqa: F401
from lerobot_bottle.contract import IMAGES
from lerobot_bottle.data.collect import collect
from lerobot_bottle.plugin.recipes import FRAME_STRIDE
from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED
from lerobot_bottle.tasks.task import Outcome
from lerobot_bottle.video import replay

OPTIONS, BATCH, BATCHES = BottleLiftOptions(disturbances=True), 64, 20


def lerobot_writes(root: Path, episodes: int) -> None:
    info, task = OPTIONS.info, OPTIONS.make(episodes + 8)
    vector = {"dtype": "float32", "shape": (len(info.state),), "names": [*info.state]}
    video = {"dtype": "video", "shape": (*task.cameras.size, 3), "names": ["height", "width", "channels"]}
    features = {ACTION: vector, OBS_STATE: vector} | {IMAGES + name: dict(video) for name in info.cameras}
    dataset = LeRobotDataset.create("me/stock", info.fps, features, root=root)
    played = rollout(task, expert(task), count(FIRST_TRAINING_SEED))
    for episode in islice((one for one in played if one.outcome is Outcome.SUCCESS), episodes):
        views = (view for part in replay(task.cameras, episode) for view in zip(*part.values(), strict=True))
        for action, state, frames in zip(episode.action, episode.agent_pos, views, strict=True):
            images = {IMAGES + name: frame for name, frame in zip(info.cameras, frames, strict=True)}
            dataset.add_frame({ACTION: action, OBS_STATE: state, "task": info.instruction, **images})
        dataset.save_episode()
    dataset.finalize()


def samples_per_second(root: Path) -> float:
    chunk = {ACTION: [step / OPTIONS.info.fps for step in range(16)]}
    dataset = LeRobotDataset("me/data", root, delta_timestamps=chunk, return_uint8=True)
    batches = iter(DataLoader(dataset, BATCH, shuffle=True))
    next(batches)
    return BATCH * BATCHES / seconds(lambda: [next(batches) for _ in range(BATCHES)])


def seconds(job: Callable[[], Any]) -> float:
    began = time.monotonic()
    job()
    return time.monotonic() - began


def main(episodes: int = 50) -> None:
    with TemporaryDirectory() as name:
        stock, ours, cache = (Path(name, kind) for kind in ("stock", "ours", "cache"))
        collect(OPTIONS, cache, episodes, frame_stride=FRAME_STRIDE)  # This also warms the ray tracer up.
        times = {"LeRobot's writer": seconds(partial(lerobot_writes, stock, episodes))}
        times["collect"] = seconds(partial(collect, OPTIONS, ours, episodes))
        readers = {"LeRobot's dataset": stock, "collect's dataset": ours, "The training cache": cache}
        rates = {label: samples_per_second(root) for label, root in readers.items()}
    for label, taken in times.items():
        print(f"{label}: {taken:.1f} s, {max(times.values()) / taken:.1f} times the slower")
    for label, rate in rates.items():
        print(f"{label}: {rate:,.0f} samples a second, {rate / next(iter(rates.values())):.1f} times the first")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
