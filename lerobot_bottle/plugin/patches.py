"""Every change that this plugin makes to LeRobot, each with its reason. `tests/test_plugin.py` guards them.

The two config hooks are always in place, and pass other runs through untouched. They apply the rest.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import draccus
from draccus.parsers.decoding import decode_dataclass
from lerobot.configs.eval import EvalPipelineConfig
from lerobot.configs.train import TrainPipelineConfig

from lerobot_bottle import contract
from lerobot_bottle.errors import user_cause
from lerobot_bottle.plugin import defaults


def hook_configs() -> None:
    """LeRobot has no hook between its flags and its checks, but draccus lets us decode its configs."""
    draccus.decode.register(TrainPipelineConfig, _decode_train, include_subclasses=True)
    draccus.decode.register(EvalPipelineConfig, _decode_eval, include_subclasses=True)


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if cause := user_cause(error):
            sys.exit(f"error: {cause}")
        raise


def _decode_train(cls: type, flags: dict[str, Any], path: tuple[str, ...] = ()) -> Any:
    if not (defaults.has_our_env(flags) or defaults.has_our_policy(flags)):
        return decode_dataclass(cls, flags, path)
    flags = deepcopy(flags)
    with _short_errors():
        defaults.resolve_policy_path()
        generated = defaults.fill_train(flags)
        config = decode_dataclass(cls, flags, path)
        if generated:
            defaults.generate(config)
    if config.policy is None or config.policy.type == "act":  # None: it is yet to be read from --policy.path.
        _patch_act(relative=getattr(config.env, "act_relative_actions", False), anneal=generated)
    return config


def _decode_eval(cls: type, flags: dict[str, Any], path: tuple[str, ...] = ()) -> Any:
    if not defaults.has_our_env(flags):
        return decode_dataclass(cls, flags, path)
    flags = deepcopy(flags)
    with _short_errors():
        defaults.resolve_policy_path()
        agreed = defaults.fill_eval(flags)
        config = decode_dataclass(cls, flags, path)
        if agreed:
            contract.check(agreed, config.env.options.describe(), config.env.transfer, config.rename_map)
    return config


def _patch_act(relative: bool, anneal: bool) -> None:
    from lerobot.optim.schedulers import CosineAnnealingWithWarmupSchedulerConfig
    from lerobot.policies.act import configuration_act, modeling_act, processor_act

    from lerobot_bottle.policies import processors, stock_act

    # ACT's processors have no place for a contract, for cropping or for relative actions.
    processor_act.make_act_pre_post_processors = lambda config, dataset_stats=None: stock_act.make_processors(
        config, dataset_stats, relative
    )
    processor_act.make_act_pre_post_processors_from_pretrained = processors.load_processors
    # ACT fetches a pickle from PyTorch's site, and again each time that its checkpoint is loaded.
    modeling_act.ACT = stock_act.ActWithHubWeights
    if anneal:
        # ACT has no schedule. In a run of minutes, annealing gives the precision that a grasp needs.
        schedule = CosineAnnealingWithWarmupSchedulerConfig(num_warmup_steps=100)
        configuration_act.ACTConfig.get_scheduler_preset = lambda _: schedule
