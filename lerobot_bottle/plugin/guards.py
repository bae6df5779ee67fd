"""Checks on LeRobot's commands: their flags, and a policy's contract against what it is about to run on."""

import sys
from pathlib import Path
from typing import Any

import draccus
from lerobot.configs import parser
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.configs import EnvConfig

from lerobot_bottle import contract
from lerobot_bottle.contract import Contract, Description, fit, stored
from lerobot_bottle.errors import require_choice
from lerobot_bottle.plugin.env_config import TaskEnvConfig
from lerobot_bottle.policies.checkpoint import find_local, is_ours, locate
from lerobot_bottle.runtime import STATE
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


def check_env(agreed: Contract, env: Any, renamed: dict[str, str]) -> None:
    """Another package's env declares no units, so only LeRobot's own check of names and shapes applies there."""
    if isinstance(env, TaskEnvConfig):
        fit.check(agreed, env.options.describe(), env.options.transfer, renamed)
        env.keep_first(contract.vector_sizes(agreed))
    else:
        offer = {**agreed, "observations": {term["key"]: term for term in agreed["observations"]}}
        fit.check(agreed, offer | {"rates_hz": {"control": env.fps}}, transfer=True)


def check_eval(agreed: Contract, config: Any) -> None:
    stored.check_overrides(agreed, draccus.encode(config.policy))
    check_env(agreed, config.env, config.rename_map)


def check_rollout(agreed: Contract, config: Any) -> None:
    stored.check_overrides(agreed, draccus.encode(config.policy))
    if hasattr(config.robot, "env"):  # LeRobot itself holds --fps to a simulated robot's.
        check_env(agreed, config.robot.env, config.rename_map)
    else:
        offer = _describe_robot(config.robot, config.fps)
        fit.check(agreed, offer, transfer=False, renamed=config.rename_map, prefix=False, what="robot")


def _describe_robot(config: Any, fps: float) -> Description:
    """From its driver, which is made but not connected."""
    from lerobot.robots import make_robot_from_config

    robot = make_robot_from_config(config)

    def vector(features: dict[str, Any]) -> dict[str, Any]:
        names = [name for name, kind in features.items() if kind is float and name.endswith((".pos", ".vel"))]
        units = None
        if hasattr(config, "use_degrees"):
            joint = "degree" if config.use_degrees else "percent_of_range"
            units = ["percent_open" if "gripper" in name else joint for name in names]
        return {"shape": [len(names)], "names": names, "units": units}

    frames = {name: shape for name, shape in robot.observation_features.items() if isinstance(shape, tuple)}
    cameras = {contract.IMAGES + name: {"shape": [shape[2], *shape[:2]]} for name, shape in frames.items()}
    return {
        "fingerprint": None,
        "rates_hz": {"control": fps},
        "observations": {STATE: vector(robot.observation_features), **cameras},
        "action": vector(robot.action_features),
    }
