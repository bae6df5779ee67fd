"""Collecting demonstrations, from the scripted expert or from a trained teacher."""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import batched, count, islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lerobot_bottle import workers
from lerobot_bottle.contract import PROVENANCE
from lerobot_bottle.data import FORMAT_VERSION, manifest
from lerobot_bottle.data.images import Images, SampledFrames, Videos
from lerobot_bottle.data.importing import read_imported
from lerobot_bottle.data.source import Recording
from lerobot_bottle.data.writer import DatasetWriter
from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.evaluation.report import Player
from lerobot_bottle.files import resumable
from lerobot_bottle.rollout import Episode, HoldStill, expert, rollout
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, MAX_EPISODES, MAX_SEED, TaskOptions
from lerobot_bottle.tasks.task import Outcome

_WORLDS = 256
_PLACEHOLDER_STEPS = 10
_MAX_FAILURES_IN_A_ROW = 500
_MAX_LEAD, _MAX_WAIT = 4, 300


class Mix:
    """Imported recordings to go with scripted episodes. In a training cache they give `share` of the samples."""

    def __init__(self, name: str, options: TaskOptions, share: float | None = None) -> None:
        if share is not None:
            require_between("--env.recorded_share", share, 0, 1)
        self.recordings, digest = read_imported(name, options)
        self.identity = {"episodes": len(self.recordings), "sha256": digest, "share": share}


def collect(
    options: TaskOptions,
    root: Path,
    episodes: int,
    first_seed: int = FIRST_TRAINING_SEED,
    frame_stride: int = 1,
    teacher: Player | None = None,
    mix: Mix | None = None,
    eval_split: float = 0.0,
    shared: bool = False,
) -> dict[str, int]:
    """Fill `root` with `episodes` successes, from consecutive seeds, continuing from what is there.

    A `frame_stride` of 1 gives a standard dataset with videos. More gives a training cache with fewer images.
    A `teacher` plays in place of the scripted expert, and a `mix` puts its recordings first. The manifest lists
    the last `eval_split` of the episodes as held out. If `shared`, the launched processes play and draw for the first.
    Returns the counts `attempted` and `kept`.
    """
    require_between("The number of episodes", episodes, 1, MAX_EPISODES)
    require_between("The first seed of demonstrations", first_seed, FIRST_TRAINING_SEED, MAX_SEED // 2)
    require_between("--dataset.eval_split", eval_split, 0, 0.9)
    if options.residual:
        raise UserError("Demonstrations hold whole commands, whoever plays them. Leave out --env.residual.")
    job = _job(options, first_seed, frame_stride) | ({"teacher": teacher.identity} if teacher else {})
    job |= {"recordings": mix.identity} if mix else {}
    task = replace(options, residual=bool(teacher and teacher.env.residual)).make(min(_WORLDS, episodes + 8))
    actor = teacher.actor(task) if teacher else expert(task)
    images = Videos(options.describe(), task) if frame_stride == 1 else SampledFrames(task, frame_stride)

    def work(part: dict[str, Any]) -> Any:
        if "first_seed" in part:
            return [vars(e) for e in rollout(task, actor, range(part["first_seed"], part["first_seed"] + task.worlds))]
        return images.draw([Episode(**fields) for fields in part["episodes"]])

    team = workers.shared(work, job | {"batch": task.worlds}) if shared else nullcontext(workers.alone(work))
    with team as spread, resumable(root, PROVENANCE, job, "--dataset.root"):
        manifest.require_split(root, eval_split)
        recordings = mix.recordings if mix else []
        writer = _writer(root, options, images, first_seed, recordings)
        for recorded in batched(recordings[writer.episodes :], Videos.episodes_per_file):
            writer.append(recorded, source="recorded")
        if len(writer.seeds) > episodes:
            raise UserError(
                f"{root} already has {len(writer.seeds)} episodes and is left as it is. "
                "Ask for at least as many, or choose another --dataset.root."
            )
        groups = [row["groups"] for row in manifest.read(root)[: len(writer.seeds)]]
        groups += manifest.groups_of(task, writer.seeds[len(groups) :])  # An interruption left these out of it.
        batches = spread({"first_seed": seed} for seed in count(writer.next_seed, task.worlds))
        played = _successes(Episode(**fields) for batch in batches for fields in batch)
        wanted = islice(_balanced(played, options.info.balanced_by, groups), episodes - len(writer.seeds))
        waiting: deque[tuple[Episode, ...]] = deque()

        def post(shard: tuple[Episode, ...]) -> dict[str, Any]:
            waiting.append(shard)
            return {"episodes": [vars(episode) for episode in shard]}

        with tqdm(desc="Collecting", total=episodes, initial=len(writer.seeds), unit="episode") as progress:
            for drawn in spread(map(post, batched(wanted, images.episodes_per_file))):
                writer.append(shard := waiting.popleft(), teacher.identity["type"] if teacher else "expert", drawn)
                groups += [episode.groups for episode in shard]
                progress.update(len(shard))
        manifest.write(root, writer.episodes, writer.seeds, groups, eval_split)
        return writer.counts


def write_placeholder(options: TaskOptions, root: Path) -> None:
    """A moment of holding still, as a dataset from which LeRobot can take the env's features."""
    task = options.make(1)
    task.max_steps = _PLACEHOLDER_STEPS
    with resumable(root, PROVENANCE, _job(options, FIRST_TRAINING_SEED, 1), "--env.cache_dir"):
        writer = _writer(root, options, SampledFrames(task, 1), FIRST_TRAINING_SEED, [])
        if not writer.episodes:
            writer.append(list(rollout(task, HoldStill(task), [FIRST_TRAINING_SEED])), source="zero")


def _writer(root: Path, options: TaskOptions, images: Images, first_seed: int, also: list[Recording]) -> DatasetWriter:
    instructions = dict.fromkeys([options.info.instruction, *(recording.instruction for recording in also)])
    return DatasetWriter(root, options.describe(), options.info.robot, list(instructions), images, first_seed)


def _job(options: TaskOptions, first_seed: int, frame_stride: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "env": options.record(),
        "description": options.describe(),
        "first_seed": first_seed,
        "frame_stride": frame_stride,
    }


def _successes(episodes: Iterator[Episode]) -> Iterator[Episode]:
    failures = 0
    for episode in episodes:
        failures = 0 if episode.outcome is Outcome.SUCCESS else failures + 1
        if failures == _MAX_FAILURES_IN_A_ROW:
            raise UserError(
                f"The demonstrator failed {failures} episodes in a row, the last with '{episode.outcome.label}'. "
                "Bring --env.randomization back within the arm's reach and strength."
            )
        if not failures:
            yield episode


def _balanced(episodes: Iterator[Episode], axis: str, earlier: list[dict[str, str]]) -> Iterator[Episode]:
    """Pass over episodes of a group that is ahead of the rarest, so that any stretch of a dataset is balanced too."""
    counts, waited = Counter(groups.get(axis) for groups in earlier), 0
    for episode in episodes:
        group = episode.groups.get(axis)
        counts[group] += 0
        lead = counts[group] - min(counts.values())
        if not lead:
            waited = 0
        elif lead >= _MAX_LEAD:
            waited += 1
            if waited <= _MAX_WAIT:  # A group that the demonstrator hardly ever manages must not stop the others.
                continue
        counts[group] += 1
        yield episode
