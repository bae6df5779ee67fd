"""Fills in the flags that a user left out of `lerobot-train` and `lerobot-eval`. A flag that was given always wins."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import draccus
from filelock import FileLock
from lerobot.configs import parser
from lerobot.utils.constants import HF_LEROBOT_HOME
from lerobot.utils.device_utils import auto_select_torch_device

from lerobot_bottle import contract
from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.files import read_json
from lerobot_bottle.plugin import guards
from lerobot_bottle.plugin.recipes import CHECKPOINTS, FRAME_STRIDE, POLICY_TYPES, REINFORCED, UNMEASURED_DESK, recipe
from lerobot_bottle.policies.checkpoint import is_ours
from lerobot_bottle.settings import merged
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED

type Flags = dict[str, Any]

GENERATED_REPO_ID = "lerobot_bottle/generated"
_SEEDS_PER_RUN = 1_000_000
_EVAL = {"batch_size": 50, "use_async_envs": False}  # The batch is already spread over the cores.


def _say(text: str) -> None:
    print(f"lerobot_bottle: {text}", file=sys.stderr)


def fill(flags: Flags, defaults: Flags, prefix: str = "--") -> None:
    for key, value in defaults.items():
        if isinstance(value, dict):
            flags[key] = flags.get(key) or {}
            fill(flags[key], value, f"{prefix}{key}.")
        elif key not in flags:
            flags[key] = value
            _say(f"using {prefix}{key}={value}")


def _get(flags: Flags, section: str, key: str) -> Any:
    return (flags.get(section) or {}).get(key)


def has_our_env(flags: Flags) -> bool:
    return _get(flags, "env", "type") in TaskOptions.get_known_choices()


def _options(flags: Flags) -> TaskOptions:
    kind = TaskOptions.get_choice_class(flags["env"]["type"])
    return draccus.decode(
        kind, {k: v for k, v in flags["env"].items() if k in kind.__dataclass_fields__ and k != "type"}
    )


def trains_our_policy(flags: Flags) -> bool:
    """From scratch, or by resuming. `guards` knows about --policy.path."""
    resumed = parser.parse_arg("config_path") if flags.get("resume") else None
    folder = Path(resumed).parent if resumed and resumed.endswith(".json") else resumed
    return _get(flags, "policy", "type") in ("act_lite", *REINFORCED) or bool(folder and is_ours(str(folder)))


def _forbid_unasked_uploads(flags: Flags) -> None:
    """LeRobot pushes by default, and a pretrained policy brings along the repo that it was last pushed to."""
    fill(flags, {"trackio": {"push_to_hub": bool(_get(flags, "trackio", "space_id"))}})
    if flags.get("policy"):
        fill(flags, {"policy": {"push_to_hub": bool(flags["policy"].get("repo_id"))}})
    elif parser.get_path_arg("policy"):
        overrides = parser.get_yaml_overrides("policy") + (parser.get_cli_overrides("policy") or [])
        given = {override.partition("=")[0] for override in overrides}
        if "--push_to_hub" not in given:
            sys.argv.append(f"--policy.push_to_hub={json.dumps('--repo_id' in given)}")
            _say(f"using {sys.argv[-1]}")


def fill_eval(flags: Flags, agreed: contract.Contract | None) -> None:
    """`agreed` is the policy's contract, if it has one."""
    fill(flags, {"eval": _EVAL, "env": contract.env_options(agreed) if agreed else {}})


def is_ppo(flags: Flags, agreed: contract.Contract | None) -> bool:
    return (agreed["policy"]["type"] if agreed else _get(flags, "policy", "type")) in REINFORCED


def _check_sources(flags: Flags, ppo: bool, named: bool) -> None:
    """Refuse a flag about what is learned from that would have no effect. `named` is whether a dataset was."""
    if ppo and (named or not has_our_env(flags)):
        raise UserError(
            "ppo learns from its own rollouts. Give no --dataset.repo_id or --dataset.root, and one of "
            f"--env.type={', '.join(TaskOptions.get_known_choices())}. For a warm start, add --env.demonstrations=N."
        )
    if ppo and any(arg.startswith("--optimizer.") for arg in sys.argv):  # A saved config always has one.
        raise UserError("--optimizer makes no sense for ppo, which adapts its own rate. Use --policy.optimizer_lr.")
    if not ppo and _get(flags, "env", "curriculum"):
        raise UserError("--env.curriculum is for --policy.type=ppo. Leave it out.")
    if ppo and _get(flags, "env", "recordings"):
        raise UserError("ppo learns from its own rollouts. Leave out --env.recordings.")
    for option in ("teacher", "recordings"):
        if named and _get(flags, "env", option):
            raise UserError(f"--env.{option} is for generated demonstrations, and a dataset was named. Leave out one.")


def fill_train(flags: Flags, agreed: contract.Contract | None) -> bool:
    """Returns whether the dataset is to be generated, which `generate` then does."""
    ppo, name = is_ppo(flags, agreed), _get(flags, "dataset", "repo_id")
    named = name != GENERATED_REPO_ID and bool(name or _get(flags, "dataset", "root"))
    _check_sources(flags, ppo, named)
    _forbid_unasked_uploads(flags)
    if not has_our_env(flags):
        return False
    flags["env"]["validation_only"] = True
    fill_eval(flags, agreed)
    if named or (_get(flags, "dataset", "root") and not ppo):
        return False
    folder = guards.pretrained()
    if "staged" in (_get(flags, "policy", "type"), agreed and agreed["policy"]["type"]):
        raise UserError(
            "staged is joined from two ppo policies. `lerobot-bottle run --env.type=bottle_lift_g1` trains and joins "
            "them, or train one with --policy.type=ppo and --env.task=approach or grasp."
        )
    policy = flags.get("policy") or {}
    policy_type = read_json(folder / "config.json")["type"] if folder else policy.get("type")
    if policy_type not in POLICY_TYPES:
        raise UserError(
            f"--policy.type={policy_type} needs a dataset, unlike {', '.join(POLICY_TYPES)}. Make one with "
            "`lerobot-bottle collect`, and name it with --dataset.repo_id."
        )
    settings = recipe(policy_type, policy.get("device") or auto_select_torch_device().type)
    if flags["env"].get("recordings") and not flags["env"].get("cell"):
        settings = merged(settings, UNMEASURED_DESK)
    settings = merged(settings, _options(flags).recipes.get(policy_type, {}))
    if "randomization" in flags["env"]:
        settings["env"].pop("demonstration_randomization", None)
    if int(flags["env"].get("demonstrations") or 2) < 2:
        settings.pop("dataset", None)  # Nothing would be left to train on.
    if folder:
        settings.pop("policy", None)
    elif policy_type == "act" and policy.get("temporal_ensemble_coeff") is not None:
        # Ensembling predicts on every step, and would average offsets from different poses.
        fill(flags, {"policy": {"n_action_steps": 1}, "env": {"act_relative_actions": False}})
    elif policy_type == "act" and "chunk_size" in policy:
        fill(
            flags, {"policy": {"n_action_steps": min(int(policy["chunk_size"]), settings["policy"]["n_action_steps"])}}
        )
    fill(flags, merged(settings, {"dataset": {"repo_id": GENERATED_REPO_ID}}))
    fill(flags, {"save_freq": max(1, int(flags["steps"]) // CHECKPOINTS)})
    return True


def generate(config: Any, ppo: bool) -> None:
    """Point a decoded training config at its dataset, making what the cache lacks. PPO's holds only placeholders."""
    from lerobot_bottle.data.collect import Mix, collect, write_placeholder
    from lerobot_bottle.policies.player import teacher

    if config.output_dir and config.output_dir.is_dir() and not config.resume:  # LeRobot says so minutes from now.
        raise UserError(f"{config.output_dir} exists and is left as it is. Choose another --output_dir, or --resume.")
    require_between("--seed", config.seed or 0, 0, 2**32 - 1)
    env = config.env
    if ppo:
        with _cached(config, env.options) as root:
            write_placeholder(env.options, root)
        return
    options = replace(
        env.options, randomization=env.demonstration_randomization or env.randomization, disturbances=True
    )
    job = (env.demonstrations, FIRST_TRAINING_SEED + (config.seed or 0) * _SEEDS_PER_RUN, FRAME_STRIDE)
    player = teacher(env.teacher, options)
    mix = Mix(env.recordings, options, env.recorded_share) if env.recordings else None
    held_out = config.dataset.eval_split
    with _cached(config, options, job, player and player.identity, mix and mix.identity, held_out) as root:
        counts = collect(options, root, *job, player, mix, held_out)
    _say(f"the demonstrations: {counts['kept']} kept of {counts['attempted']} attempted")


@contextmanager
def _cached(config: Any, options: TaskOptions, *job: Any) -> Iterator[Path]:
    digest = hashlib.sha256(json.dumps([options.record(), options.describe(), job]).encode()).hexdigest()[:12]
    cache = Path(config.env.cache_dir or HF_LEROBOT_HOME / "lerobot_bottle")
    root = cache / f"{options.info.name}-{digest}"
    _say(f"using --dataset.root={root}")
    with FileLock(cache / f".{root.name}.lock"):  # Under `accelerate launch`, the others wait for the first.
        yield root
    config.dataset.root = str(root)
