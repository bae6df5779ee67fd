"""What `lerobot-train` needs in order to train PPO: refusals, and a trainer joined to its policy and optimiser."""

from pathlib import Path
from typing import Any

from lerobot.common.train_utils import is_main_process
from lerobot.utils.constants import TRAINING_STATE_DIR

from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.policies.ppo.curriculum import Stage, read_curriculum
from lerobot_bottle.policies.ppo.records import record_checkpoint
from lerobot_bottle.policies.ppo.trainer import Trainer
from lerobot_bottle.tasks.options import STATE

_NO_DATA = "it learns from its own rollouts"


def check(config: Any) -> list[Stage]:
    """Refuse what PPO would ignore or be harmed by. A policy from --policy.path is not there until validation."""
    env, dataset, policy, engine = config.env, config.dataset, config.policy, config.accelerator
    refused = {
        "--env.obs_type": (env.obs_type != STATE, "it reads the true state. For cameras, distil it with --env.teacher"),
        "--env.teacher": (env.teacher, "to start from another PPO policy, use --policy.path"),
        "--env.demonstration_randomization": (env.demonstration_randomization, "use --env.curriculum"),
        "--env.demonstrations": (env.demonstrations and env.residual, "a residual already starts as the script"),
        "--env.act_relative_actions": (env.act_relative_actions, "that is for act"),
        "--dataset.episodes": (dataset.episodes, _NO_DATA),
        "--dataset.streaming": (dataset.streaming, _NO_DATA),
        "--dataset.eval_split": (dataset.eval_split, _NO_DATA),
        "--dataset.image_transforms": (dataset.image_transforms.enable, "it reads no image"),
        "--eval_steps": (config.eval_steps, "each checkpoint is judged by validation rollouts"),
        "--sample_weighting": (config.sample_weighting, "advantages weigh the samples"),
        "--rename_map": (config.rename_map, "it reads the env's own names"),
        "--peft": (config.peft, "the network is too small to need adapters"),
        "--ema": (config.ema, "the best checkpoint is kept by validation"),
        "--save_checkpoint": (not config.save_checkpoint, "the best policy is kept as a checkpoint"),
        "--use_policy_training_preset": (not config.use_policy_training_preset, "use --policy.optimizer_lr"),
        "--scheduler": (config.scheduler, "the learning rate follows --policy.target_kl"),
        "--accelerator.gradient_accumulation": (engine.gradient_accumulation.steps > 1, "raise --batch_size"),
        "--accelerator.mixed_precision": (engine.mixed_precision not in (None, "no"), "its ratios need full precision"),
        "--parallelism": (config.parallelism.is_sharded, "each process needs the whole network"),
        "--policy.device": (policy and policy.device != "cpu", "it trains on the CPU, where the physics is"),
    }
    for flag, (given, reason) in refused.items():
        if given:
            raise UserError(f"{flag} makes no sense for ppo as given: {reason}. Leave it out.")
    if policy:
        require_between("--batch_size, which is a part of a rollout,", config.batch_size, 2, policy.rollout_samples)
    return read_curriculum(env.curriculum, env.options, env.demonstrations)


class Reinforcement:
    def __init__(self, config: Any, policy: Any, optimizer: Any) -> None:
        self._env = config.env.options
        self._trainer = Trainer(policy, optimizer, check(config), config.steps, config.batch_size, config.seed or 0)
        if config.resume:
            self._trainer.load(config.checkpoint_path / TRAINING_STATE_DIR)
        policy.next_loss = self._trainer.next_loss

    def checkpoint(self, folder: Path) -> None:
        record_checkpoint(self._trainer, self._env, folder, is_main_process())
