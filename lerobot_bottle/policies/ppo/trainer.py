"""PPO's cycle, driven by another loop: each call gives one minibatch's loss, and plays a rollout when one is due."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from math import ceil, e, log, pi
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as distributed
from safetensors.torch import load_file, save_file
from torch import Tensor

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_versioned, write_json
from lerobot_bottle.policies.ppo.advantage import advantages
from lerobot_bottle.policies.ppo.curriculum import Stage
from lerobot_bottle.policies.ppo.modeling_ppo import PpoPolicy
from lerobot_bottle.policies.ppo.worlds import Worlds
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED
from lerobot_bottle.tasks.task import Outcome

STATE_FILE = "ppo_state.json"
FORMAT_VERSION = 1

_SEEDS_PER_RUN = 2**30
_RECENT_EPISODES = 256
_TALLIES = ("step", "frames", "episodes", "successes", "summed_return", "learning_rate")  # Left out of LeRobot's log.
_LR_FACTOR, _LR_LIMITS, _KL_BAND = 1.2, (1e-6, 5e-3), 1.5
_GENTLE_START = 0.02  # At a new network's rate, one update would undo what a trained one knows.
_KL_SCHEDULE = (0.4, 1), (1, 0.05)  # Ever smaller updates at the end, for precision.
_OUTPUT_BOUND = 1.1  # A mean far past the clip would make every sample the same action.


def total(value: Tensor) -> Tensor:
    """The sum over all processes."""
    if distributed.is_initialized():
        distributed.all_reduce(value := value.clone())
    return value


@dataclass
class Position:
    """How far a training has come. It is the same in every process.

    Attributes:
        log: A row for each rollout.
        validation: The deterministic result of each checkpoint.
    """

    step: int = 0
    stage: int = 0
    stage_began: int = 0
    log: list[dict[str, float]] = field(default_factory=list)
    validation: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        policy: PpoPolicy,
        optimizer: torch.optim.Optimizer,
        stages: list[Stage],
        steps: int,
        batch_size: int,
        seed: int,
    ) -> None:
        self.policy, self.config, self._optimizer, self.stages = policy, policy.config, optimizer, stages
        self._steps, self._seed = steps, seed
        self._minibatches = ceil(self.config.rollout_samples / batch_size)
        several = distributed.is_initialized()
        self._rank: int = distributed.get_rank() if several else 0
        self._ranks: int = distributed.get_world_size() if several else 1
        self.first_seed = FIRST_TRAINING_SEED + seed * _SEEDS_PER_RUN
        self.position = Position()
        self.worlds = self._make_worlds(self.first_seed + self._rank)
        self._samples: dict[str, Tensor] = {}
        if policy.state_scaler.count and not self.stage.imitate:
            self._scale_learning_rate(_GENTLE_START)

    @property
    def stage(self) -> Stage:
        return self.stages[self.position.stage]

    def _make_worlds(self, first_seed: int) -> Worlds:
        return Worlds(self.policy, self.stage, first_seed, self._ranks)

    def _random(self, *purpose: int) -> np.random.Generator:
        """Keyed by the step, so that there is no generator's state to save."""
        return np.random.default_rng([self._seed, self._rank, *purpose])

    def next_loss(self) -> tuple[Tensor, dict[str, float]]:
        epoch, part = divmod(self.position.step, self._minibatches)
        if not (part or epoch % self.config.epochs):
            self._next_rollout()
        order = self._random(0, epoch).permutation(len(self._samples["output"]))
        rows = torch.from_numpy(np.array_split(np.resize(order, self.config.rollout_samples), self._minibatches)[part])
        self.position.step += 1
        loss = self._loss({key: self._samples[key][rows] for key in ("input", "mean", "output", "log_prob", "goal")})
        if not loss.isfinite():
            raise UserError("The loss is not finite. Lower --policy.optimizer_lr, and resume from the last checkpoint.")
        return loss, {name: value for name, value in self.position.log[-1].items() if name not in _TALLIES}

    def _log_prob(self, output: Tensor, mean: Tensor) -> Tensor:
        """Up to a constant."""
        log_std = self.policy.log_std
        return -0.5 * ((output - mean) * (-log_std).exp()).square().sum(dim=-1) - log_std.sum()

    def _mean(self, inputs: Tensor) -> Tensor:
        return self.policy.actor(inputs[:, : self.policy.actor[0].in_features])

    def _loss(self, batch: dict[str, Tensor]) -> Tensor:
        config, mean, (advantage, target) = self.config, self._mean(batch["input"]), batch["goal"].T
        value_loss = config.value_coef * (self.policy.critic(batch["input"])[:, 0] - target).square().mean()
        if self.stage.imitate:  # Every parameter must take part, or several processes would wait for its gradient.
            return (mean - batch["mean"]).square().mean() + value_loss + 0 * self.policy.log_std.sum()
        ratio = (self._log_prob(batch["output"], mean) - batch["log_prob"]).exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(1 - config.clip_ratio, 1 + config.clip_ratio) * advantage)
        excess = (mean.abs() - _OUTPUT_BOUND).relu().square().mean()
        return value_loss + excess - gain.mean() - config.entropy_coef * self.policy.log_std.sum()

    @torch.no_grad()
    def _next_rollout(self) -> None:
        policy, config, position = self.policy, self.config, self.position
        if position.log:
            self._adapt_learning_rate()
            self._advance_stage()
        weights, horizon = self.stage.at(position.step - position.stage_began)
        gamma = 1 - (1 - config.gamma) / horizon
        shape = (config.rollout_steps, config.rollout_worlds, len(policy.log_std))
        noise = torch.from_numpy(self._random(1, position.step).standard_normal(shape, np.float32))
        self.worlds.task.iteration = len(position.log)
        # The scalers change only here, between updates. Before the first, a rollout is played for them alone.
        if not policy.state_scaler.count:
            self._samples = {key: values.flatten(0, 1) for key, values in self.worlds.play(-noise, weights).items()}
        for key, scaler in policy.scalers.items() if self._samples else ():
            scaler.update(self._samples[key], total)
        rollout = self.worlds.play(noise, weights)
        if not (kept := rollout["kept"]).any():
            raise UserError("Every episode diverged or began in contact. Narrow --env.randomization.")
        inputs = policy.inputs(rollout, critic=True)
        after = policy.inputs({key: rollout[f"next.{key}"] for key in policy.scalers}, critic=True)
        value, next_value = policy.critic(inputs)[..., 0], policy.critic(after)[..., 0]
        # Scaled like this, a value is a reward per step, whatever gamma is.
        rewards, ended = rollout["rewards"].sum(dim=-1) * (1 - gamma), rollout["outcome"] != Outcome.RUNNING
        advantage = advantages(rewards, value, next_value, rollout["failed"], ended, gamma, config.gae_lambda)
        advantage, target = advantage[kept], (advantage + value)[kept]
        self._samples = {key: rollout[key][kept] for key in (*policy.scalers, "mean", "output")}
        standard = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        self._samples |= {"input": inputs[kept], "goal": torch.stack([standard, target], dim=1)}
        self._samples["log_prob"] = self._log_prob(self._samples["output"], self._samples["mean"])
        self._samples["log_std"] = policy.log_std.detach().clone()
        position.log.append(self._row(rollout, advantage, target))

    def _row(self, rollout: dict[str, Tensor], error: Tensor, target: Tensor) -> dict[str, float]:
        outcome, kept = rollout["outcome"], rollout["kept"]
        ended = outcome != Outcome.RUNNING
        means = {f"reward/{n}": v for n, v in zip(self.stage.weights, rollout["rewards"][kept].mean(0), strict=True)}
        means["value_loss"] = error.square().mean()
        means["explained_variance"] = 1 - error.var(correction=0) / (target.var(correction=0) + 1e-12)
        means["entropy"] = (self.policy.log_std + 0.5 * log(2 * pi * e)).sum()
        sums = {
            "frames": rollout["frames"].sum(),
            "episodes": (ended & kept).sum(),
            "successes": (outcome == Outcome.SUCCESS).sum(),
            "dropped_episodes": (ended & ~kept).sum(),
            "summed_return": rollout["return"][ended & kept].sum(),
            **{name: value / self._ranks for name, value in means.items()},
        }
        row = dict(zip(sums, total(torch.stack([v.double() for v in sums.values()])).tolist(), strict=True))
        row = {"step": self.position.step, "stage": self.position.stage, **row}
        recent = self._recent([*self.position.log, row])
        episodes, last = max(1, recent["episodes"]), self.position.log[-1] if self.position.log else {}
        row |= {"sampled_success": recent["successes"] / episodes, "return": recent["summed_return"] / episodes}
        return row | {"kl": last.get("kl", 0.0), "learning_rate": self._optimizer.param_groups[0]["lr"]}

    def _recent(self, rows: list[dict[str, float]], episodes: float = _RECENT_EPISODES) -> Counter[str]:
        """The totals of this stage's last rollouts, back to the one that makes up so many episodes."""
        sums = Counter[str]()
        for row in reversed(rows):
            if row["stage"] != self.position.stage or sums["episodes"] >= episodes:
                break
            sums.update({key: row[key] for key in ("episodes", "successes", "summed_return")})
        return sums

    def _adapt_learning_rate(self) -> None:
        """By how far the epochs just past moved the policy."""
        old, new = self._samples["log_std"], self.policy.log_std
        moved = (self._mean(self._samples["input"]) - self._samples["mean"]).square().mean(dim=0)
        own = (new - old + ((2 * old).exp() + moved) / (2 * (2 * new).exp()) - 0.5).sum()
        kl = self.position.log[-1]["kl"] = total(own).item() / self._ranks
        target = self.config.target_kl * np.interp(self.position.step / self._steps, *_KL_SCHEDULE)
        if not self.stage.imitate:
            factor = 1 / _LR_FACTOR if kl > target * _KL_BAND else _LR_FACTOR if kl < target / _KL_BAND else 1
            self._scale_learning_rate(factor)

    def _scale_learning_rate(self, factor: float) -> None:
        for group in self._optimizer.param_groups if self.config.target_kl else ():
            group["lr"] = float(np.clip(group["lr"] * factor, *_LR_LIMITS))

    def _advance_stage(self) -> None:
        position, stage = self.position, self.stage
        recent = self._recent(position.log)
        if (
            position.step - position.stage_began >= stage.steps
            or (recent["episodes"] >= _RECENT_EPISODES and recent["successes"] >= stage.success * recent["episodes"])
            or (stage.imitate and self._recent(position.log, stage.episodes)["episodes"] >= stage.episodes)
        ):
            position.stage, position.stage_began = position.stage + 1, position.step
            if stage.imitate:
                self._scale_learning_rate(_GENTLE_START)
            if stage.imitate or stage.env != self.stage.env:
                self.worlds = self._make_worlds(self.worlds.next_seed)

    def _shape(self) -> dict[str, Any]:
        """What the saved rollout and episodes depend on."""
        names = ("rollout_worlds", "rollout_steps", "rollout_repeat", "rollout_time_share", "epochs")
        flags = {f"--policy.{name}": getattr(self.config, name) for name in names}
        return flags | {"minibatches in an epoch (--batch_size)": self._minibatches, "processes": self._ranks}

    def save(self, folder: Path) -> None:
        """Every process calls this."""
        worlds = {f"worlds.{name}": value for name, value in self.worlds.state().items()}
        save_file(self._samples | worlds, folder / f"ppo_rank_{self._rank}.safetensors")
        if not self._rank:
            state = {"format_version": FORMAT_VERSION, "shape": self._shape(), "position": asdict(self.position)}
            write_json(folder / STATE_FILE, state)

    def load(self, folder: Path) -> None:
        state = read_versioned(folder / STATE_FILE, FORMAT_VERSION)
        self.position = Position(**state["position"])
        changed = [f"{name} was {value}" for name, value in state["shape"].items() if self._shape()[name] != value]
        changed += ["the curriculum had more stages"] * (self.position.stage >= len(self.stages))
        if changed:
            raise UserError(f"To resume, keep the run as it was: {'; '.join(changed)}. Or start from --policy.path.")
        saved = load_file(folder / f"ppo_rank_{self._rank}.safetensors")
        self._samples = {key: value for key, value in saved.items() if not key.startswith("worlds.")}
        self.worlds = self._make_worlds(0)
        self.worlds.restore({key.removeprefix("worlds."): value for key, value in saved.items()})
