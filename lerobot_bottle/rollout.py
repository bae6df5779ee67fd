"""The one episode loop, for experts, baselines and trained policies alike."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any, Protocol

import numpy as np

from lerobot_bottle.tasks.options import TaskInfo
from lerobot_bottle.tasks.task import Outcome, Task

_ROUNDING = 1e-3  # Of a float32 target that lies on its limit.


class Actor(Protocol):
    """Acts in every world of the task that it was made for."""

    def reset(self) -> None:
        """Forget the last episodes. The task has just been reset."""

    def act(self) -> np.ndarray:
        """An action per world, shaped (worlds, actions)."""


type ActorFactory = Callable[[Task], Actor]


def expert(task: Task) -> Actor:
    return HoldStill(task) if task.options.residual else task.make_script()


class HoldStill:
    """The `zero` baseline: it commands the pose that the episode began in. A residual of zero is the script."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def reset(self) -> None:
        self._start = self._task.resting_action()

    def act(self) -> np.ndarray:
        return self._start


BASELINES: dict[str, ActorFactory] = {"expert": expert, "zero": HoldStill}


def baselines(info: TaskInfo) -> dict[str, ActorFactory]:
    return BASELINES | {name: pkgutil.resolve_name(actor) for name, actor in info.baselines.items()}


@dataclass
class Episode:
    """Arrays have a row per control step: what was seen, what was then commanded, and what followed.

    Attributes:
        qpos: As `Task.shown` gives it.
    """

    seed: int
    outcome: Outcome
    metrics: dict[str, float]
    groups: dict[str, str]
    qpos: np.ndarray
    agent_pos: np.ndarray
    environment_state: np.ndarray
    action: np.ndarray
    shoved: np.ndarray
    evidence: dict[str, np.ndarray]

    def __post_init__(self) -> None:
        self.outcome = Outcome(self.outcome)

    def __len__(self) -> int:
        return len(self.action)

    def outline(self) -> "Episode":
        """Without its steps."""
        arrays: dict[str, Any] = {name: np.empty(0) for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays, evidence={})


def rollout(task: Task, actor: Actor, seeds: Iterable[int]) -> Iterator[Episode]:
    """Play each seed once, a batch at a time, and yield the episodes in the order of `seeds`."""
    limits = task.options.command_limits
    for batch in batched(seeds, task.worlds):
        task.reset(np.array(batch))
        actor.reset()
        steps = []
        while task.running.any():
            seen = (task.shown().copy(), task.agent_pos(), task.environment_state())
            task.step(actor.act())
            evidence = task.evidence()
            steps.append((*seen, *map(np.copy, (task.target, task.shoved, *evidence.values()))))
        tracks = [np.stack(track, axis=1) for track in zip(*steps, strict=True)]
        metrics, groups = task.metrics(), task.groups()
        for world, seed in enumerate(batch):
            own = [track[world, : task.control_step[world]].copy() for track in tracks]
            qpos, agent_pos, environment_state, action, shoved, *measured = own
            clipped = (np.abs(action - action.clip(*limits)) > _ROUNDING).any(axis=1).mean()
            yield Episode(
                seed,
                task.outcome[world],
                {name: float(values[world]) for name, values in metrics.items()} | {"clipped_share": float(clipped)},
                {axis: str(labels[world]) for axis, labels in groups.items()},
                *(qpos, agent_pos, environment_state, action, shoved),
                evidence=dict(zip(evidence, measured, strict=True)),
            )
