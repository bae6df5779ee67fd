"""Collecting demonstrations, from the scripted expert or from a trained teacher."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, count, islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lerobot_bottle.contract import PROVENANCE
from lerobot_bottle.data import FORMAT_VERSION
from lerobot_bottle.data.images import SampledFrames, Videos
from lerobot_bottle.data.writer import DatasetWriter
from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.evaluation.report import Player
from lerobot_bottle.files import resumable
from lerobot_bottle.rollout import Actor, Episode, HoldStill, expert, rollout
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, MAX_EPISODES, MAX_SEED, TaskOptions
from lerobot_bottle.tasks.task import Outcome, Task

_WORLDS = 256
_PLACEHOLDER_STEPS = 10
_MAX_FAILURES_IN_A_ROW = 500


def collect(
    options: TaskOptions,
    root: Path,
    episodes: int,
    first_seed: int = FIRST_TRAINING_SEED,
    frame_stride: int = 1,
    teacher: Player | None = None,
) -> dict[str, int]:
    """Fill `root` with `episodes` successes, from consecutive seeds, continuing from what is there.

    A `frame_stride` of 1 gives a standard dataset with videos. More gives a training cache with fewer images.
    A `teacher` plays in place of the scripted expert. Returns the counts `attempted` and `kept`.
    """
    require_between("The number of episodes", episodes, 1, MAX_EPISODES)
    require_between("The first seed of demonstrations", first_seed, FIRST_TRAINING_SEED, MAX_SEED // 2)
    if options.residual:
        raise UserError("Demonstrations hold absolute targets, whoever plays them. Leave out --env.residual.")
    job = _job(options, first_seed, frame_stride) | ({"teacher": teacher.identity} if teacher else {})
    task = replace(options, residual=bool(teacher and teacher.env.residual)).make(min(_WORLDS, episodes + 8))
    actor = teacher.actor(task) if teacher else expert(task)
    images = Videos(task) if frame_stride == 1 else SampledFrames(task, frame_stride)
    with resumable(root, PROVENANCE, job, "--dataset.root"):
        writer = DatasetWriter(root, options, images, first_seed)
        if writer.episodes > episodes:
            raise UserError(
                f"{root} already has {writer.episodes} episodes and is left as it is. "
                "Ask for at least as many, or choose another --dataset.root."
            )
        with tqdm(desc="Collecting", total=episodes, initial=writer.episodes, unit="episode") as progress:
            missing = islice(_successes(task, actor, writer.next_seed), episodes - writer.episodes)
            for shard in batched(missing, images.episodes_per_file):
                writer.append(shard, source=teacher.identity["type"] if teacher else "expert")
                progress.update(len(shard))
        return writer.counts


def write_placeholder(options: TaskOptions, root: Path) -> None:
    """A moment of holding still, as a dataset from which LeRobot can take the env's features."""
    task = options.make(1)
    task.max_steps = _PLACEHOLDER_STEPS
    with resumable(root, PROVENANCE, _job(options, FIRST_TRAINING_SEED, 1), "--env.cache_dir"):
        writer = DatasetWriter(root, options, SampledFrames(task, 1), FIRST_TRAINING_SEED)
        if not writer.episodes:
            writer.append(list(rollout(task, HoldStill(task), [FIRST_TRAINING_SEED])), source="zero")


def _job(options: TaskOptions, first_seed: int, frame_stride: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "env": options.record(),
        "description": options.describe(),
        "first_seed": first_seed,
        "frame_stride": frame_stride,
    }


def _successes(task: Task, actor: Actor, first_seed: int) -> Iterator[Episode]:
    failures = 0
    for episode in rollout(task, actor, count(first_seed)):
        failures = 0 if episode.outcome is Outcome.SUCCESS else failures + 1
        if failures == _MAX_FAILURES_IN_A_ROW:
            raise UserError(
                f"The demonstrator failed {failures} episodes in a row, the last with '{episode.outcome.label}'. "
                "Bring --env.randomization back within the arm's reach and strength."
            )
        if not failures:
            yield episode
