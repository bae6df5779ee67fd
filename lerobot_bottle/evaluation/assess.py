"""A full evaluation: the report with its baselines and latency, the trajectories behind it, and pictures."""

import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lerobot_bottle.evaluation import groups, lineup, plots, report, rules
from lerobot_bottle.evaluation.report import Player, Report
from lerobot_bottle.files import atomic
from lerobot_bottle.rollout import Episode, rollout
from lerobot_bottle.rollout import baselines as scripts
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.video import watch, write_animation, write_video

TRAJECTORIES, MAP, REPLAY, PREVIEW, VIDEOS = "trajectories.parquet", "map.png", "replay.mp4", "preview.webp", "videos"
VANTAGE = "vantage.png"

_REPLAYED, _TIMED, _VIDEO_FPS = 2, 8, 15
_POLICY, _SAMPLED = "Evaluating", "Sampled"


def assess(
    player: Player,
    seeds: range,
    out: Path,
    batch_size: int | None = None,
    baselines: bool = True,
    videos: bool = True,
    release_rules: Sequence[str] | None = None,
    shared: bool = False,
) -> Report:
    """The report is written last, so a folder that has one has the rest. `shared` is as in `lineup.played`."""
    others = _yardsticks(player) if baselines and player.identity["type"] not in scripts(player.env.info) else {}
    players = {_POLICY: player, **others} | (
        {_SAMPLED: replace(player, actor=player.sampler)} if player.sampler else {}
    )
    shown: list[Episode] = []
    with lineup.played(players, seeds, batch_size, _POLICY, out if shared else None) as turns:
        _, episodes = next(turns)
        result = report.summarize(player, _noting_examples(_saved(episodes, out / TRAJECTORIES), shown))
        scores = {name: report.summarize(players[name], episodes) for name, episodes in turns}
        result["weak_groups"] = groups.weak_groups(result, player.trained_on)
        result["latency_ms"] = _latency(player, seeds[:_TIMED])
        if others:
            result["baselines"] = {n: report.brief(scores[n]) | {"metrics": scores[n]["metrics"]} for n in others}
        if others and player.env.info.vantage:
            result["vantage"] = _vantage(player.env, seeds, out)
        if player.sampler:
            result["sampled"] = report.brief(scores[_SAMPLED])
        plots.outcome_map(result, out / MAP)
        if videos:
            _film(player, shown, out)
        if chosen := player.env.info.release_rules if release_rules is None else release_rules:
            result["rules"] = rules.judge(chosen, result)
        result["trials"] = result.pop("trials")  # Last, so that the figures come first in the file.
        report.write(result, out / report.FILE)
    return result


def _yardsticks(player: Player) -> dict[str, Player]:
    env = player.env
    others = {name: report.baseline(name, env) for name in scripts(env.info)}
    return others | {name: replace(player, env=replace(env, **options)) for name, options in env.info.handicaps.items()}


def _vantage(env: TaskOptions, seeds: range, out: Path) -> Report:
    places, shares = pkgutil.resolve_name(env.info.vantage)(env, seeds)
    plots.vantage_map(places, shares, out / VANTAGE)
    figures = {rules.CEILING: shares.max(), "mean": shares.mean(), "lowest": shares.min()}
    return {"places": len(places), **{name: round(float(v), 5) for name, v in figures.items()}}


def check_rules(env: TaskOptions, given: str | None) -> list[str] | None:
    """Comma-separated rules, if they can be judged in this env."""
    if given is None:
        return None
    others = [*scripts(env.info), *env.info.handicaps, rules.BASELINES, *[rules.CEILING] * bool(env.info.vantage)]
    listed, metrics = [rule for rule in given.split(",") if rule.strip()], list(env.make(1).metrics())
    for rule in listed:
        rules.parse(rule, metrics, others)
    return listed


def _column(values: np.ndarray) -> pa.Array:
    return pa.array(values) if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _table(episode: Episode) -> pa.Table:
    steps = np.arange(len(episode))
    tracks = {"agent_pos": episode.agent_pos, "action": episode.action, **episode.evidence}
    columns = {name: _column(values) for name, values in tracks.items()}
    return pa.table({"seed": np.full_like(steps, episode.seed), "step": steps, **columns})


def _saved(episodes: Iterable[Episode], path: Path) -> Iterator[Episode]:
    """Pass the episodes on, and write them to `path` on the way."""
    writer = None
    with atomic(path) as partial:
        for part in batched(episodes, 256):
            table = pa.concat_tables(map(_table, part))
            writer = writer or pq.ParquetWriter(partial, table.schema, compression="zstd", use_dictionary=False)
            writer.write_table(table)
            yield from part
        if writer:
            writer.close()


def _noting_examples(episodes: Iterable[Episode], shown: list[Episode]) -> Iterator[Episode]:
    """Add to `shown` the first episodes whatever their outcome, and then the first of each other outcome."""
    for episode in episodes:
        if len(shown) < _REPLAYED or all(episode.outcome is not other.outcome for other in shown):
            shown.append(episode)
        yield episode


def _latency(player: Player, seeds: range) -> dict[str, float] | None:
    """Of the steps that run the network, for one world as on a real arm, processors included. Scripts have none."""
    task = player.env.make(1)
    actor: Any = player.actor(task)
    if not hasattr(actor, "inference_s"):
        return None
    with actor.as_on_a_robot():
        list(rollout(task, actor, seeds))
    times_ms, period_ms = 1000 * np.array(actor.inference_s), 1000 / task.info.fps
    return {
        **{f"p{rank}": round(float(np.percentile(times_ms, rank)), 3) for rank in (50, 95, 99)},
        "max": round(float(times_ms.max()), 3),
        "control_period": round(period_ms, 3),
        "inferences": len(times_ms),
        "late": int((times_ms > period_ms).sum()),
    }


def _film(player: Player, shown: list[Episode], out: Path) -> None:
    task, every = player.env.make(1), max(1, player.env.info.fps // _VIDEO_FPS)
    fps = task.info.fps // every
    replay: list[np.ndarray] = []
    filmed = set()
    for index, (episode, frames) in enumerate(zip(shown, watch(task, shown, every), strict=True)):
        replay += frames if index < _REPLAYED else []
        if episode.outcome not in filmed:
            filmed.add(episode.outcome)
            write_video(out / VIDEOS / f"{episode.outcome.label}.mp4", frames, fps)
    write_video(out / REPLAY, replay, fps)
    write_animation(out / PREVIEW, replay[::2], fps / 2)
