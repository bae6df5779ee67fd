from collections.abc import Callable
from itertools import pairwise
from math import log
from typing import Any

import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE
from torch import Tensor, nn

from lerobot_bottle.data.describe import provenance
from lerobot_bottle.errors import UserError
from lerobot_bottle.policies.ppo.configuration_ppo import PpoConfig
from lerobot_bottle.policies.scales import INPUT_BOUND, Scaler
from lerobot_bottle.policies.strict import StrictLoading
from lerobot_bottle.tasks import TaskOptions

PRIVILEGED = "privileged"

_MIN_SCALE = 0.01  # Of a value that has not moved yet.


class RunningScaler(Scaler):
    """Its mean and scale are those of every sample that it has been given."""

    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__(size, None, "")
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def update(self, values: Tensor, total: Callable[[Tensor], Tensor]) -> None:
        """`total` adds a tensor up over the training's processes."""
        centred, earlier = values.double() - self.mean, (self.scale.double().square() - _MIN_SCALE**2) * self.count
        sums, squares = total(torch.stack([centred.sum(0), centred.square().sum(0)]))
        self.count += total(torch.tensor(len(values)))
        variance = (earlier + squares) / self.count - (sums / self.count).square()
        self.mean += sums / self.count
        self.scale.copy_((variance.clamp(min=0) + _MIN_SCALE**2).sqrt())


def _mlp(inputs: int, config: PpoConfig, outputs: int) -> nn.Sequential:
    """Its output starts at exactly zero, so a residual policy starts as its script."""
    layers = [nn.Linear(*sizes) for sizes in pairwise([inputs, *config.hidden_sizes, outputs])]
    activation = {"silu": nn.SiLU, "elu": nn.ELU}[config.feedforward_activation]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, 0 if layer is layers[-1] else 1.5)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*(part for layer in layers[:-1] for part in (layer, activation())), layers[-1])


class PpoPolicy(StrictLoading, PreTrainedPolicy):
    """Takes states and gives actions in the env's own units.

    Attributes:
        next_loss: Set by the trainer, which owns the rollouts.
    """

    config_class = PpoConfig
    name = "ppo"
    action_limits: Tensor

    def __init__(
        self, config: PpoConfig, dataset_meta: Any = None, env: TaskOptions | None = None, outputs: int = 0, **_: Any
    ) -> None:
        """A new policy is fitted to `env`, or to the dataset's. Otherwise it waits for a checkpoint's tensors.

        `outputs` is their number, for a subclass that does not have one for each action.
        """
        super().__init__(config)
        config.validate_features()
        actions = config.action_feature.shape[0]
        outputs = outputs or actions
        self.action_scaler = Scaler(actions, None, "")
        self.register_buffer("action_limits", torch.zeros(2, actions))
        if dataset_meta is not None and (made := provenance(dataset_meta.root)):
            env = TaskOptions.from_dict(made["env"])
        if env is not None and not config.pretrained_path:
            config.privileged_size = outputs + sum(env.info.ranges[name].size for name in env.info.hidden_ranges)
            self._fit_to(env)
        sizes = config.robot_state_feature.shape[0], config.env_state_feature.shape[0]
        self.state_scaler, self.env_scaler = map(RunningScaler, sizes)
        self.privileged_scaler = RunningScaler(config.privileged_size) if config.privileged_critic else None
        self.actor = _mlp(sum(sizes), config, outputs)
        self.critic = _mlp(sum(sizes) + config.privileged_size * config.privileged_critic, config, 1)
        self.log_std = nn.Parameter(torch.full((outputs,), log(config.initial_std)))
        self.next_loss: Callable[[], tuple[Tensor, dict[str, float]]] | None = None
        self._sampler: torch.Generator | None = None

    def _fit_to(self, env: TaskOptions) -> None:
        self.config.relative_actions = env.action_kind == "absolute"
        self.action_scaler.scale.copy_(torch.tensor(env.info.max_lead))
        self.action_limits.copy_(torch.stack([torch.as_tensor(limit) for limit in env.action_limits]))
        self.action_scaler.mean.copy_(self.action_limits.mean(dim=0) * (not self.config.relative_actions))

    def sample_with(self, generator: torch.Generator) -> None:
        """From now on, draw actions from the policy's distribution, in place of taking their mean."""
        self._sampler = generator

    @property
    def scalers(self) -> dict[str, RunningScaler]:
        privileged = {PRIVILEGED: self.privileged_scaler} if self.privileged_scaler else {}
        return {OBS_STATE: self.state_scaler, OBS_ENV_STATE: self.env_scaler, **privileged}

    def inputs(self, batch: dict[str, Tensor], critic: bool = False) -> Tensor:
        scaled = [scaler(batch[key]) for key, scaler in self.scalers.items() if critic or key != PRIVILEGED]
        return torch.cat(scaled, dim=-1).clamp(-INPUT_BOUND, INPUT_BOUND)

    def to_action(self, output: Tensor, batch: dict[str, Tensor]) -> Tensor:
        action = self._anchor(batch[OBS_STATE]) + self.action_scaler.scale * output.clamp(-1, 1)
        return action.clamp(*self.action_limits)

    def to_output(self, action: Tensor, state: Tensor) -> Tensor:
        """The output that comes nearest to an action."""
        return ((action - self._anchor(state)) / self.action_scaler.scale).clamp(-1, 1)

    def _anchor(self, state: Tensor) -> Tensor:
        return state[..., : len(self.log_std)] if self.config.relative_actions else self.action_scaler.mean

    def get_optim_params(self) -> Any:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def reset(self) -> None:
        """It remembers nothing."""

    @torch.no_grad()
    def select_action(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        output = self.actor(self.inputs(batch))
        if self._sampler is not None:
            output = output + self.log_std.exp() * torch.randn(output.shape, generator=self._sampler).to(output)
        return self.to_action(output, batch)

    def predict_action_chunk(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        return self.select_action(batch)[:, None]

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, float]]:
        """The loss of the trainer's next minibatch. LeRobot's `batch` holds only placeholders."""
        if self.next_loss is None:
            raise UserError("ppo learns from its own rollouts. Train it with `lerobot-train` and an --env.type.")
        return self.next_loss()
