"""The part of an audit that needs the simulation: scripted episodes held against the seeds that made them."""

from collections import Counter
from itertools import batched
from typing import Any

import numpy as np

from lerobot_bottle.data import manifest
from lerobot_bottle.data.stats import histogram, like_a_degree
from lerobot_bottle.evaluation.report import describe_seeds
from lerobot_bottle.rollout import rollout
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.task import Outcome, Task

type Scripted = tuple[int, np.ndarray, np.ndarray]
"""An episode's seed, states and actions."""

_WORLDS = 256
_TOLERANCE_DEG = 0.5  # On the machine that collected, there is no error at all.


class Replayer:
    """Sends each seed's stored actions, and then repeats the last."""

    def __init__(self, task: Task, actions: dict[int, np.ndarray]) -> None:
        self._task, self._actions = task, actions

    def reset(self) -> None:
        pass

    def act(self) -> np.ndarray:
        task, action = self._task, self._task.resting_action()
        for world in np.flatnonzero(task.running):
            stored = self._actions[task.seeds[world]]
            action[world] = stored[min(task.control_step[world], len(stored) - 1)]
        return action


def audit_in_simulation(made: dict[str, Any], episodes: list[Scripted], replays: int, problems: list[str]) -> Any:
    """`made` is the dataset's provenance. What is wrong is added to `problems`."""
    seeds = [seed for seed, *_ in episodes]
    kinds = Counter(describe_seeds(seed, seed)["kind"] for seed in seeds)
    problems += [f"{count} episodes are on {kind} seeds" for kind, count in kinds.items() if kind != "training"]
    problems += [f"seed {seed} is used {count} times" for seed, count in Counter(seeds).items() if count > 1]
    task = TaskOptions.from_dict(made["env"]).make(min(_WORLDS, len(seeds)))
    sample = [episodes[i] for i in np.unique(np.linspace(0, len(episodes) - 1, min(replays, len(episodes)), dtype=int))]
    return {
        "seeds": {"first": min(seeds), "last": max(seeds), "kinds": dict(kinds)},
        "starts": _coverage(task, seeds),
        "groups": manifest.tally(manifest.groups_of(task, seeds)),
        "replay": _replay(task, sample, problems),
    }


def first_scenes(made: dict[str, Any], seeds: list[int]) -> np.ndarray:
    """The true state at the start of each episode, in steps about as small as a degree."""
    task, scenes = TaskOptions.from_dict(made["env"]).make(min(_WORLDS, len(seeds))), []
    for batch in batched(seeds, task.worlds):
        task.reset(np.array(batch))
        scenes.append(task.environment_state()[: len(batch)] / like_a_degree(task.info.environment_state.values()))
    return np.concatenate(scenes)


def _coverage(task: Task, seeds: list[int]) -> dict[str, Any]:
    """Each start value over the whole of its range, so that a part where the expert failed shows as a gap."""
    draw, ends = task.randomization.draw(np.array(seeds)), task.randomization.ends
    starts = [name for name, r in task.info.ranges.items() if r.start]
    return {name: histogram(draw[name].ravel(), (ends[name].min(), ends[name].max())) for name in starts}


def _replay(task: Task, sample: list[Scripted], problems: list[str]) -> dict[str, Any]:
    actions, errors = {seed: action for seed, _, action in sample}, [0.0]
    for (seed, state, _), again in zip(
        sample, rollout(task, Replayer(task, actions), [s[0] for s in sample]), strict=True
    ):
        error = np.abs(again.agent_pos[: len(state)] - state[: len(again)])
        errors.append(float(error.max()))
        if (
            again.outcome is not Outcome.SUCCESS
            or (error > _TOLERANCE_DEG * like_a_degree(task.info.state.values())).any()
        ):
            problems.append(f"seed {seed} replays to '{again.outcome.label}', with states up to {errors[-1]:.2f} off")
    return {"episodes": len(sample), "max_state_error": max(errors)}
