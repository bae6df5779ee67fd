"""Checks on LeRobot's commands: their flags, and a policy's contract against what it is about to run on."""

import sys
from pathlib import Path
from typing import Any

import draccus
from lerobot.configs import parser
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.configs import EnvConfig

from lerobot_bottle import contract
from lerobot_bottle.contract import Contract, fit, stored
from lerobot_bottle.errors import require_choice
from lerobot_bottle.plugin.env_config import TaskEnvConfig
from lerobot_bottle.policies.checkpoint import find_local, is_ours, locate
from lerobot_bottle.settings import split_flags
from lerobot_bottle.tasks import TaskOptions


def check_flag_names(config: type, args: list[str]) -> None:
    """In a command with one of our envs: the flags at the top, the env's and the policy's."""
    flags = split_flags(args)
    if flags.get("--env.type") not in TaskOptions.get_known_choices() or flags.keys() & {"-h", "--help"}:
        return
    sections = {"--": config, "--env.": EnvConfig.get_choice_class(flags["--env.type"])}
    if policy := PreTrainedConfig.get_known_choices().get(flags.get("--policy.type")):
        sections["--policy."] = policy
    for prefix, section in sections.items():
        valid = [prefix + name for name in ("config_path" if prefix == "--" else "type", *section.__dataclass_fields__)]
        for name in (name for name in flags if name.startswith(prefix)):
            require_choice("flag", prefix + name.removeprefix(prefix).partition(".")[0], valid)


def pretrained() -> Path | None:
    """The folder of --policy.path, which is downloaded if need be."""
    path = parser.get_path_arg("policy")
    return locate(str(path), parser.get_pretrained_revision("policy")) if path else None


def pretrained_contract() -> Contract | None:
    """The verified contract of --policy.path, if the policy is ours. That flag may then be any name that ours takes."""
    path, revision = parser.get_path_arg("policy"), parser.get_pretrained_revision("policy")
    if not path or not is_ours(str(path), revision):
        return None
    if folder := find_local(str(path)):  # LeRobot reads the flag straight from `sys.argv`.
        sys.argv[:] = [f"--policy.path={folder}" if arg == f"--policy.path={path}" else arg for arg in sys.argv]
    return stored.verify(locate(str(path), revision))


def check_env(agreed: Contract, env: Any, renamed: dict[str, str], learning: bool = False) -> None:
    """Another package's env declares no units, so only LeRobot's own check of names and shapes applies there."""
    if isinstance(env, TaskEnvConfig):
        # Fine-tuning for a user's desk is meant to change the cell.
        transfer = env.options.transfer or (learning and bool(getattr(env, "cell", "")))
        fit.check(agreed, env.options.describe(), transfer, renamed)
        env.keep_first(contract.vector_sizes(agreed))
    else:
        offer = {**agreed, "observations": {term["key"]: term for term in agreed["observations"]}}
        fit.check(agreed, offer | {"rates_hz": {"control": env.fps}}, transfer=True)


def check_eval(agreed: Contract, config: Any) -> None:
    stored.check_overrides(agreed, draccus.encode(config.policy))
    check_env(agreed, config.env, config.rename_map)
