"""A checked policy, ready for `evaluation`. Torch is loaded only when it plays."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lerobot_bottle import contract
from lerobot_bottle.contract import fit, stored
from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.evaluation.report import Player
from lerobot_bottle.files import read_json
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.rollout import Actor
from lerobot_bottle.runtime import CHOOSERS, SEQUENCES, execution_rule
from lerobot_bottle.tasks.options import TaskOptions
from lerobot_bottle.tasks.task import Task

_ENSEMBLE_COEFF = 0.01  # ACT's own choice.
_RULES = {
    "act_lite": ("prefix", "adaptive", "ensemble"),
    "ppo": ("prefix",),
    "staged": SEQUENCES,
    "hierarchical": CHOOSERS,
}


def rule_names(agreed: contract.Contract) -> list[str]:
    policy = agreed["policy"]
    if policy["type"] == "act":
        return ["prefix"] if policy["learns_offsets"] else ["prefix", "ensemble"]
    return list(_RULES[policy["type"]])


def rule_settings(agreed: contract.Contract, rule: str) -> dict[str, Any]:
    """The config's values for a rule such as `prefix:8`, `adaptive` or `ensemble`. None for the policy's own."""
    if not rule:
        return {}
    name, _, steps = rule.partition(":")
    require_choice("execution rule", name, rule_names(agreed))
    settings: dict[str, Any] = {"execution": name}
    if agreed["policy"]["type"] == "act":
        ensemble = {"n_action_steps": 1, "temporal_ensemble_coeff": _ENSEMBLE_COEFF}
        settings = ensemble if name == "ensemble" else {"temporal_ensemble_coeff": None}
    if steps and name in ("prefix", "adaptive"):
        settings["n_action_steps"] = int(steps) if steps.isdecimal() else steps
        require_between(f"The steps in {rule}", settings["n_action_steps"], 1, agreed["policy"]["chunk_size"])
    return {} if agreed["policy"]["type"] == "ppo" else settings


def identity(agreed: contract.Contract) -> dict[str, Any]:
    """What a report records about the policy that it tested."""
    policy = agreed["policy"]
    return {"type": policy["type"], "sha256": agreed["sha256"][stored.WEIGHTS], "execution": policy["execution"]}


def trained(
    folder: Path,
    env: TaskOptions,
    fixed: frozenset[str] = frozenset(),
    rule: str = "",
    renamed: dict[str, str] | None = None,
    sample: bool = False,
) -> Player:
    """The policy in `folder`, in an env with its contract's observations, except for the options named in `fixed`."""
    agreed, renamed = stored.verify(folder), renamed or {}
    env = replace(env, **{name: value for name, value in contract.env_options(agreed).items() if name not in fixed})
    fit.check(agreed, env.describe(), env.transfer, renamed)
    settings = rule_settings(agreed, rule)
    config = read_json(folder / stored.CONFIG) | settings
    if sample and (config["type"] == "act" or not config.get("use_vae", True)):
        raise UserError("act, and act_lite without use_vae, have no distribution to sample from. Drop --sample.")
    make = partial(_actor, folder, settings, renamed)
    return Player(
        env,
        partial(make, False),
        {**identity(agreed), "execution": execution_rule(config)},
        transfer=fit.cell_changes(agreed, env.describe(), renamed),
        sampler=partial(make, True) if sample else None,
        trained_on=agreed["data"].get("groups"),
    )


def teacher(name: str | None, env: TaskOptions) -> Player | None:
    """The policy that plays the demonstrations for `env`, if it is not the scripted expert."""
    return None if name in (None, "expert") else trained(locate(str(name)), env)


def _actor(folder: Path, settings: dict[str, Any], renamed: dict[str, str], sample: bool, task: Task) -> Actor:
    from lerobot_bottle.policies.actor import LoadedPolicy, PolicyActor

    return PolicyActor(LoadedPolicy(folder, settings, sample), task, renamed)
