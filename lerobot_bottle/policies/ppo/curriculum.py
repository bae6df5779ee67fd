"""What changes in the course of a training: the env's settings and the rewards' weights, stage by stage."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.settings import examples, find_yaml, number, read_yaml, section, truth
from lerobot_bottle.tasks.options import MAX_EPISODES, TaskOptions

MAX_STAGES = 100

_FIXED = ("type", "obs_type", "residual", "transfer")  # They would change what the policy's numbers mean.


@dataclass(frozen=True)
class Stage:
    """It ends at the first of: this much sampled success, so many training steps, or so many episodes.

    Attributes:
        weights: Those of the rewards.
        horizon: How many times further ahead it looks than `gamma` alone would.
        ramp_steps: How long it takes to reach both from those of the `earlier` stage.
        imitate: The expert acts, and the policy learns to do the same.
    """

    env: TaskOptions
    weights: dict[str, float]
    horizon: float = 1
    earlier: "Stage | None" = None
    ramp_steps: float = 0
    success: float = inf
    steps: float = inf
    episodes: float = inf
    imitate: bool = False

    def at(self, step: int) -> tuple[dict[str, float], float]:
        """The weights and the horizon, so many steps after the stage's start."""
        left, old = max(0, 1 - step / self.ramp_steps) if self.ramp_steps else 0, self.earlier or self
        weights = {name: value + left * (old.weights[name] - value) for name, value in self.weights.items()}
        return weights, self.horizon + left * (old.horizon - self.horizon)


def read_curriculum(choice: str | None, env: TaskOptions, demonstrations: int | None = None) -> list[Stage]:
    """From a shipped name or a YAML file, or the task's own. `demonstrations` put a stage of imitation first."""
    own = env.info.name if env.info.name in examples("curricula") else "plain"
    path = find_yaml("curriculum", choice or own, "curricula")
    content, stages = read_yaml(path), list[Stage]()
    try:
        given = section("key", content, ["stages"]).get("stages")
        if not isinstance(given, list):
            raise UserError("Give `stages`, and begin each of them with a dash.")
        require_between("The number of stages", len(given), 1, MAX_STAGES)
        for place, stage in enumerate(given, 1):
            stages.append(
                _stage(stage, env, stages[-1] if stages else Stage(env, env.info.rewards), place == len(given))
            )
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if demonstrations is not None:
        require_between("--env.demonstrations", demonstrations, 1, MAX_EPISODES)
        stages.insert(0, replace(stages[0], success=inf, steps=inf, episodes=demonstrations, imitate=True))
    return stages


def _stage(given: Any, env: TaskOptions, earlier: Stage, last: bool) -> Stage:
    given, present = section("key", given, ["env", "rewards", "horizon", "ramp_steps", "until"]), env.to_dict()
    changes = section("env option", given.get("env"), [name for name in present if name not in _FIXED])
    rewards = section("reward", given.get("rewards"), list(earlier.weights))
    until = section("condition", given.get("until"), ["success", "steps"])
    if bool(until) == last:
        raise UserError("Give every stage but the last an `until`, with `success` or `steps`. The last has none.")
    return Stage(
        replace(env, **{name: _typed(name, value, present[name]) for name, value in changes.items()}),
        earlier.weights | {name: number(f"The weight of {name}", value, -1e4, 1e4) for name, value in rewards.items()},
        number("horizon", given.get("horizon", earlier.horizon), 1, 100),
        earlier,
        number("ramp_steps", given.get("ramp_steps", 0), 0, 10**9),
        number("success", until["success"], 0, 1) if "success" in until else inf,
        number("steps", until["steps"], 0, 10**9) if "steps" in until else inf,
    )


def _typed(name: str, text: Any, like: Any) -> Any:
    if isinstance(like, bool):
        return truth(name, text)
    if isinstance(like, int | float):
        return type(like)(number(name, text, -1e9, 1e9))
    if not isinstance(text, str | dict if name == "randomization" else str):
        raise UserError(f"{name} must be one value, such as {like!r}.")
    return text
