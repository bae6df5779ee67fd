"""What changes in the course of a training: the env's settings by stage, and the rewards' weights."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.settings import find_yaml, number, read_yaml, section
from lerobot_bottle.tasks.options import TaskOptions
from lerobot_bottle.tasks.reward import Weight

MAX_STAGES = 100

_FIXED = ("type", "obs_type", "residual", "transfer")  # They would change what the policy's numbers mean.
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Stage:
    """It ends at the first of: this much sampled success, so many training steps, or so many episodes.

    Attributes:
        imitate: The expert acts, and the policy learns to do the same.
    """

    env: TaskOptions
    success: float = inf
    steps: float = inf
    episodes: float = inf
    imitate: bool = False


@dataclass(frozen=True)
class Curriculum:
    stages: list[Stage]
    weights: dict[str, Weight]


def read_curriculum(choice: str | None, env: TaskOptions, demonstrations: int | None = None) -> Curriculum:
    """From a shipped name or a YAML file. `demonstrations` put a stage of imitation first."""
    path = find_yaml("curriculum", choice, "curricula") if choice else None
    content = read_yaml(path) if path else {}
    try:
        given = section("key", content, ["stages", "rewards"])
        stages = given.get("stages") or [{}]
        if not isinstance(stages, list):
            raise UserError("Begin each of the `stages` with a dash.")
        require_between("The number of stages", len(stages), 1, MAX_STAGES)
        plan = [_stage(stage, env, last=place == len(stages)) for place, stage in enumerate(stages, 1)]
        changed = section("reward", given.get("rewards"), list(env.info.rewards))
        weights = {**env.info.rewards, **{n: _weight(n, value, env.info.rewards[n]) for n, value in changed.items()}}
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if demonstrations is not None:
        require_between("--env.demonstrations", demonstrations, 1, 10**6)
        plan.insert(0, Stage(plan[0].env, episodes=demonstrations, imitate=True))
    return Curriculum(plan, weights)


def _stage(given: Any, env: TaskOptions, last: bool) -> Stage:
    given, present = section("key", given, ["env", "until"]), env.to_dict()
    changes = section("env option", given.get("env"), [name for name in present if name not in _FIXED])
    until = section("condition", given.get("until"), ["success", "steps"])
    if bool(until) == last:
        raise UserError("Give every stage but the last an `until`, with `success` or `steps`. The last has none.")
    ends = {name: number(name, value, 0, 1 if name == "success" else 10**9) for name, value in until.items()}
    return Stage(replace(env, **{n: _typed(n, value, present[n]) for n, value in changes.items()}), **ends)  # type: ignore[arg-type]


def _typed(name: str, text: Any, like: Any) -> Any:
    if isinstance(like, bool):
        require_choice(name, str(text).lower(), _TRUTH)
        return _TRUTH[text.lower()]
    if isinstance(like, int | float):
        return type(like)(number(name, text, -1e9, 1e9))
    if not isinstance(text, str | dict if name == "randomization" else str):
        raise UserError(f"{name} must be one value, such as {like!r}.")
    return text


def _weight(name: str, given: Any, default: Weight) -> Weight:
    given = section("key", given if isinstance(given, dict) else {"weight": given}, ["weight", "ramp"])
    ramp = given.get("ramp", default.ramp)
    if not isinstance(ramp, list | tuple) or len(ramp) != 2:
        raise UserError(f"The ramp of {name} must be two parts of the training, such as [0.2, 0.6].")
    start = number(f"The start of {name}'s ramp", ramp[0], 0, 1)
    ends = start, number(f"The end of {name}'s ramp", ramp[1], start, 1)
    return Weight(number(f"The weight of {name}", given.get("weight", default.value), -1e4, 1e4), ends)
