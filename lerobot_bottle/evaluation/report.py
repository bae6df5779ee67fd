"""`report.json`: one outcome an episode, and the figures that follow from them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from tqdm import tqdm

from lerobot_bottle.errors import UserError, listed
from lerobot_bottle.evaluation.statistics import wilson95
from lerobot_bottle.files import differences, read_versioned, write_json
from lerobot_bottle.rollout import ActorFactory, Episode, baselines, rollout
from lerobot_bottle.tasks.options import TEST_SEEDS, VALIDATION_SEEDS, TaskOptions

FILE = "report.json"
FORMAT_VERSION = 1
SUCCESS = "success"

_WORLDS = 256
_PIXELS_PER_BATCH = 20_000_000

type Report = dict[str, Any]


@dataclass(frozen=True)
class Player:
    """A policy in an env that fits it.

    Attributes:
        identity: What a report records about it.
        transfer: How this cell differs from the one that it was trained for.
        sampler: The same policy drawing its actions, if that was asked for.
        trained_on: How many of its training episodes each group had, by axis, where that is known.
    """

    env: TaskOptions
    actor: ActorFactory
    identity: dict[str, Any]
    transfer: list[str] = field(default_factory=list)
    sampler: ActorFactory | None = None
    trained_on: dict[str, dict[str, int]] | None = None


def baseline(name: str, env: TaskOptions) -> Player:
    return Player(replace(env, residual=False), baselines(env.info)[name], {"type": name})


def batch_worlds(env: TaskOptions, episodes: int, batch_size: int | None = None) -> int:
    """The batch size changes the speed and the memory, and not the episodes."""
    fitting = min(_WORLDS, _PIXELS_PER_BATCH // (env.observation_height * env.observation_width))
    return min(episodes, fitting if batch_size is None else batch_size)


def summarize(player: Player, episodes: Iterable[Episode]) -> Report:
    trials = [
        {
            "seed": episode.seed,
            "outcome": episode.outcome.label,
            "metrics": {name: round(float(np.nan_to_num(value)), 5) for name, value in episode.metrics.items()},
            "groups": episode.groups,
        }
        for episode in episodes
    ]
    context = {"policy": player.identity, "env": player.env.record(), "transfer": player.transfer}
    return {"format_version": FORMAT_VERSION, **_totals(trials), **context, "trials": trials}


def score(player: Player, seeds: range, label: str, batch_size: int | None = None) -> Report:
    task = player.env.make(batch_worlds(player.env, len(seeds), batch_size))
    return summarize(player, tqdm(rollout(task, player.actor(task), seeds), label, len(seeds), unit="episode"))


def brief(report: Report) -> Report:
    return {key: report[key] for key in ("episodes", "successes", "wilson95", "outcomes")}


def successes(report: Report) -> list[bool]:
    return [trial["outcome"] == SUCCESS for trial in report["trials"]]


def _totals(trials: list[dict[str, Any]]) -> Report:
    groups: dict[str, dict[str, dict[str, int]]] = {}
    for trial in trials:
        for axis, value in trial["groups"].items():
            group = groups.setdefault(axis, {}).setdefault(value, {"episodes": 0, "successes": 0})
            group["episodes"] += 1
            group["successes"] += trial["outcome"] == SUCCESS
    outcomes = Counter(trial["outcome"] for trial in trials)
    return {
        "episodes": len(trials),
        "successes": outcomes[SUCCESS],
        "wilson95": [round(end, 8) for end in wilson95(outcomes[SUCCESS], len(trials))],
        "outcomes": dict(outcomes.most_common()),
        "metrics": {name: fmean(trial["metrics"][name] for trial in trials) for name in trials[0]["metrics"]},
        "groups": {axis: dict(sorted(values.items())) for axis, values in groups.items()},
        "seeds": describe_seeds(trials[0]["seed"], trials[-1]["seed"]),
    }


def describe_seeds(first: int, last: int) -> dict[str, Any]:
    kinds = {"validation": VALIDATION_SEEDS, "test": TEST_SEEDS}
    ends = {next((kind for kind, span in kinds.items() if end in span), "training") for end in (first, last)}
    return {"first": first, "last": last, "kind": ends.pop() if len(ends) == 1 else "mixed"}


def _require_consistent(report: Report, path: Path) -> None:
    try:
        totals, seeds = _totals(report["trials"]), [trial["seed"] for trial in report["trials"]]
        problems = differences({key: report[key] for key in totals}, totals, ("stated", "by its trials"))
    except (KeyError, IndexError, TypeError) as error:
        raise UserError(f"{path} is not a whole report ({error!r}). Evaluate again.") from None
    if seeds != list(range(seeds[0], seeds[0] + len(seeds))):
        problems.append("its seeds have a gap or a repeat")
    if problems:
        raise UserError(f"{path} contradicts itself:{listed(problems)}Evaluate again.")


def write(report: Report, path: Path) -> None:
    _require_consistent(report, path)
    write_json(path, report)


def read(path: Path) -> Report:
    report = read_versioned(path, FORMAT_VERSION)
    _require_consistent(report, path)
    return report


def interval(successes: int, episodes: int) -> str:
    return "{:.1%} to {:.1%}".format(*wilson95(successes, episodes))


def headline(report: Report) -> str:
    won, episodes = report["successes"], report["episodes"]
    return f"{won} of {episodes} ({won / episodes:.1%}; 95% interval {interval(won, episodes)})"
