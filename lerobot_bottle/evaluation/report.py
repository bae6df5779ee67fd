"""`report.json`: one outcome an episode, and the figures that follow from them."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import binomtest
from tqdm import tqdm

from lerobot_bottle.rollout import ActorFactory, Episode, rollout
from lerobot_bottle.tasks.options import TEST_SEEDS, VALIDATION_SEEDS, TaskOptions

FILE = "report.json"
FORMAT_VERSION = 1

_WORLDS = 256
_PIXELS_PER_BATCH = 20_000_000

type Report = dict[str, Any]


def wilson95(successes: int, episodes: int) -> list[float]:
    return [float(end) for end in binomtest(successes, episodes).proportion_ci(method="wilson")]


def evaluate(
    options: TaskOptions, actor: ActorFactory, seeds: range, batch_size: int | None = None, label: str = "Evaluating"
) -> Report:
    """Play each seed once. The batch size changes the speed and the memory, and not the episodes."""
    fitting = min(_WORLDS, _PIXELS_PER_BATCH // (options.observation_height * options.observation_width))
    task = options.make(min(len(seeds), fitting if batch_size is None else batch_size))
    episodes = tqdm(rollout(task, actor(task), seeds), desc=label, total=len(seeds), unit="episode")
    return {**summarize(episodes), "seeds": _describe_seeds(seeds), "env": options.record()}


def summarize(episodes: Iterable[Episode]) -> Report:
    trials: list[dict[str, Any]] = []
    groups: dict[str, dict[str, dict[str, int]]] = {}
    for episode in episodes:
        metrics = {name: round(float(np.nan_to_num(value)), 5) for name, value in episode.metrics.items()}
        trials.append({"seed": episode.seed, "outcome": episode.outcome.label, "metrics": metrics})
        for axis, value in episode.groups.items():
            group = groups.setdefault(axis, {}).setdefault(value, {"episodes": 0, "successes": 0})
            group["episodes"] += 1
            group["successes"] += episode.outcome.label == "success"
    outcomes = Counter(trial["outcome"] for trial in trials)
    return {
        "format_version": FORMAT_VERSION,
        "episodes": len(trials),
        "successes": outcomes["success"],
        "wilson95": wilson95(outcomes["success"], len(trials)),
        "outcomes": dict(outcomes.most_common()),
        "metrics": {name: fmean(trial["metrics"][name] for trial in trials) for name in trials[0]["metrics"]},
        "groups": {axis: dict(sorted(values.items())) for axis, values in groups.items()},
        "trials": trials,
    }


def _describe_seeds(seeds: range) -> dict[str, Any]:
    kinds = {"validation": VALIDATION_SEEDS, "test": TEST_SEEDS}
    ends = {next((kind for kind, span in kinds.items() if end in span), "training") for end in (seeds[0], seeds[-1])}
    return {"first": seeds[0], "last": seeds[-1], "kind": ends.pop() if len(ends) == 1 else "mixed"}


def headline(report: Report) -> str:
    low, high = report["wilson95"]
    successes, episodes = report["successes"], report["episodes"]
    return f"{successes} of {episodes} ({successes / episodes:.1%}; 95% interval {low:.1%} to {high:.1%})"
