"""Every change that this plugin makes to LeRobot, each with its reason. `tests/test_plugin.py` guards them.

The config hooks are always in place, and pass other runs through untouched. They apply the rest.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import draccus
import torch
from draccus.parsers.decoding import decode_dataclass
from draccus.wrappers import docstring
from lerobot.lerobot_types import TransitionKey

from lerobot_bottle.data import CACHE_FORMAT, DISTURBED
from lerobot_bottle.errors import user_cause
from lerobot_bottle.hardware.config_guarded import GUARDED
from lerobot_bottle.plugin import defaults, devices, guards
from lerobot_bottle.policies.checkpoint import BEST
from lerobot_bottle.policies.threads import is_small
from lerobot_bottle.settings import allow_union_flags


def hook_configs() -> None:
    """LeRobot has no hook between its flags and its checks, but draccus lets us decode its configs."""
    if "lerobot.rollout.configs" in sys.modules:  # `lerobot-rollout` imports it before it looks for plugins.
        import lerobot_bottle.plugin.config_trials  # noqa: F401
    allow_union_flags()
    draccus.parse = partial(_parse, draccus.parse)


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if cause := user_cause(error):
            sys.exit(f"error: {cause}")
        raise


def _parse(stock: Any, config_class: type, config_path: Any = None, args: Any = None, *rest: Any, **more: Any) -> Any:
    # By name, since importing one command's config would cost every other command a second.
    decoders = {
        "TrainPipelineConfig": _decode_train,
        "EvalPipelineConfig": _decode_eval,
        "RolloutConfig": _decode_rollout,
    }
    decoders |= dict.fromkeys(("RecordConfig", "TeleoperateConfig", "ReplayConfig"), _decode_driving)
    if decoder := next((decoders[kind.__name__] for kind in config_class.__mro__ if kind.__name__ in decoders), None):
        draccus.decode.register(config_class, decoder, include_subclasses=True)
    if decoder in (_decode_train, _decode_eval):
        with _short_errors():  # Otherwise a wrong flag would get a thousand lines of usage.
            guards.check_flag_names(config_class, args or [])
    # Draccus reads each option's help from its source, which for our options alone takes 0.3 s.
    read_help = docstring.get_attribute_docstring
    if not any(arg.startswith(("-h", "--h")) for arg in (sys.argv if args is None else args)):
        docstring.get_attribute_docstring = lambda *_: docstring.AttributeDocString()
    try:
        return stock(config_class, config_path, args, *rest, **more)
    finally:
        docstring.get_attribute_docstring = read_help


def _decode_train(cls: type, flags: dict[str, Any], path: tuple[str, ...] = ()) -> Any:
    with _short_errors():
        agreed = guards.pretrained_contract()
        if not (agreed or defaults.has_our_env(flags) or defaults.trains_our_policy(flags)):
            return decode_dataclass(cls, flags, path)
        flags = deepcopy(flags)
        generated = defaults.fill_train(flags, agreed)
        config = decode_dataclass(cls, flags, path)
        if agreed and config.env:
            guards.check_env(agreed, config.env, config.rename_map, learning=True)
        if ppo := defaults.is_ppo(flags, agreed):
            _patch_ppo(config)
        if generated:
            defaults.generate(config, ppo)
    if config.policy is None or config.policy.type == "act":  # None: it is yet to be read from --policy.path.
        _patch_act(relative=getattr(config.env, "act_relative_actions", False), anneal=generated)
    _patch_training()
    return config


def _decode_eval(cls: type, flags: dict[str, Any], path: tuple[str, ...] = ()) -> Any:
    with _short_errors():
        agreed = guards.pretrained_contract()
        if defaults.has_our_env(flags):
            flags = deepcopy(flags)
            defaults.fill_eval(flags, agreed)
        config = decode_dataclass(cls, flags, path)
        if agreed:
            guards.check_eval(agreed, config)
    return config


def _decode_rollout(cls: type, flags: dict[str, Any], path: tuple[str, ...] = ()) -> Any:
    with _short_errors():
        agreed, flags = guards.pretrained_contract(), deepcopy(flags)
        if agreed or devices.involves_us(flags):
            devices.fill_recording(flags)
            sys.excepthook = _excepthook
        devices.fill_rollout(flags, agreed)
        config = decode_dataclass(cls, flags, path)
        if agreed:
            devices.check_rollout(agreed, config)
            _patch_act(relative=False, anneal=False)  # It would give a relative ACT its recording's statistics.
    if agreed and is_small(agreed):
        torch.set_num_threads(1)  # Otherwise a camera or an encoder that has a core makes control steps late.
    if config.robot.type == GUARDED:
        _record_what_was_sent()
        _put_down_between_episodes()
    return config


def _decode_driving(cls: type, flags: dict[str, Any], path: tuple[str, ...] = ()) -> Any:
    if not devices.involves_us(flags):
        return decode_dataclass(cls, flags, path)
    sys.excepthook, flags = _excepthook, deepcopy(flags)
    with _short_errors():
        if cls.__name__ == "RecordConfig":
            devices.fill_recording(flags)
            if (flags.get("teleop") or {}).get("type") == "sim_keyboard":
                _share_the_keyboard()
        return decode_dataclass(cls, flags, path)


def _record_what_was_sent() -> None:
    """`lerobot-rollout` records the policy's action, whatever the robot made of it."""
    from lerobot.rollout.strategies import core, dagger, episodic, highlight, sentry

    def send(observation: Any, raw: Any, ctx: Any, *rest: Any, **more: Any) -> Any:
        step, robot = core.send_next_action(observation, raw, ctx, *rest, **more), ctx.hardware.robot_wrapper.inner
        return step and step | {TransitionKey.ACTION: robot.sent_action}

    strategy: Any
    for strategy in (dagger, episodic, highlight, sentry):
        strategy.send_next_action = send


def _put_down_between_episodes() -> None:
    """LeRobot's way back to the start takes a second, and opens the jaws in mid-air."""
    from lerobot.rollout.strategies.episodic import EpisodicStrategy

    EpisodicStrategy.return_to_initial_position = staticmethod(lambda hw, **_: hw.robot_wrapper.inner.return_to_start())


def _share_the_keyboard() -> None:
    """In a terminal, `lerobot-record`'s own listener and a second one would each get some of the keys."""
    from lerobot.utils import keyboard_input

    from lerobot_bottle.plugin.teleop import SimKeyboard

    create, SimKeyboard.shared = keyboard_input.create_key_listener, True

    def tell_both(dispatch: Any, key: str) -> None:
        SimKeyboard.pressed.put(key)
        dispatch(key)

    keyboard_input.create_key_listener = lambda dispatch, **more: create(partial(tell_both, dispatch), **more)


def _patch_training() -> None:
    from lerobot.common import train_utils

    # A dataset that does not fit the contract is found out inside LeRobot, which would print a traceback.
    sys.excepthook = _excepthook
    # LeRobot uploads in four commits, with its own card, this machine's paths and an unfinished contract.
    if not isinstance(train_utils._push_bundle, partial):
        train_utils._push_bundle = partial(_push_bundle, train_utils._push_bundle)
        _hide_faults()


def _train_script() -> Any:
    return sys.modules.get("lerobot.scripts.lerobot_train", sys.modules["__main__"])


def _hide_faults() -> None:
    """LeRobot pads an action chunk only at an episode's end. In our datasets, it must also stop at a disturbance."""
    from lerobot.datasets import factory

    script, resolve = _train_script(), factory.resolve_delta_timestamps
    if not (prepare := getattr(script, "_preprocess_dataset_batch", None)):
        return  # The config is only being read.

    def resolve_with_faults(config: Any, meta: Any, *rest: Any) -> Any:
        times = resolve(config, meta, *rest)
        ours = DISTURBED in meta.features and meta.storage_format != CACHE_FORMAT  # A cache pads for itself.
        return times | {DISTURBED: times["action"]} if ours and "action" in (times or {}) else times

    def prepare_without_faults(batch: dict[str, Any], *rest: Any, **more: Any) -> Any:
        if f"{DISTURBED}_is_pad" in batch:
            batch["action_is_pad"] |= batch.pop(DISTURBED).flatten(1).cumsum(dim=1) > 0
        return prepare(batch, *rest, **more)

    factory.resolve_delta_timestamps, script._preprocess_dataset_batch = resolve_with_faults, prepare_without_faults


def _excepthook(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
    if cause := user_cause(error):
        print(f"error: {cause}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


def _push_bundle(stock: Any, cfg: Any, model: Any, pre: Any, post: Any, *rest: Any, branch: str | None = None) -> Any:
    from huggingface_hub import get_full_repo_name
    from lerobot.common.train_utils import is_main_process

    from lerobot_bottle.policies.processors import SealingPipeline
    from lerobot_bottle.release.hub import Destination, publish_policy

    if not isinstance(post, SealingPipeline):
        return stock(cfg, model, pre, post, *rest, branch=branch)
    with TemporaryDirectory() as name:
        model.save_pretrained(name)  # Every process takes part in gathering the weights.
        if not is_main_process():
            return None
        for part in (cfg, pre, post):
            part.save_pretrained(name)
        repo_id = model.config.repo_id
        repo_id = repo_id if "/" in repo_id else get_full_repo_name(repo_id)
        to = Destination(repo_id, model.config.private, replace=True, branch=branch)
        best = cfg.output_dir / "checkpoints" / BEST / "pretrained_model"
        return publish_policy(best if best.is_dir() else Path(name), to)


def _patch_ppo(config: Any) -> None:
    from lerobot_bottle.plugin import reinforcement

    reinforcement.check(config)
    script = _train_script()
    if not hasattr(script, "make_optimizer_and_scheduler"):
        return  # The config is only being read.
    make, save = script.make_optimizer_and_scheduler, script.save_checkpoint

    # A policy is told nothing of its env, its optimiser or the run. This call has them all.
    def make_with_trainer(cfg: Any, policy: Any) -> Any:
        optimizer, scheduler = make(cfg, policy)
        script.save_checkpoint = partial(save_with_trainer, reinforcement.Reinforcement(cfg, policy, optimizer))
        return optimizer, scheduler

    # A checkpoint has no place for the rollout and the episodes under way, and is not validated.
    def save_with_trainer(trainer: reinforcement.Reinforcement, checkpoint_dir: Path, **parts: Any) -> None:
        save(checkpoint_dir=checkpoint_dir, **parts)
        trainer.checkpoint(checkpoint_dir)

    script.make_optimizer_and_scheduler = make_with_trainer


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
