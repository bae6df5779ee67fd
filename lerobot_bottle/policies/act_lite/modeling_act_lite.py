from collections import deque
from math import inf
from typing import Any

import numpy as np
import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from lerobot_bottle.data import MARKS
from lerobot_bottle.data.describe import simulated
from lerobot_bottle.errors import UserError
from lerobot_bottle.policies.act_lite.configuration_act_lite import ActLiteConfig
from lerobot_bottle.policies.act_lite.network import ActLiteNetwork
from lerobot_bottle.policies.act_lite.tool_space import POSE_SIZE, ToolSpace
from lerobot_bottle.policies.muon import ORTHOGONAL
from lerobot_bottle.policies.scales import INPUT_BOUND, Scaler
from lerobot_bottle.policies.strict import StrictLoading
from lerobot_bottle.policies.vision import augment, fit_image, jolt, load_imagenet_weights
from lerobot_bottle.robots.robot import Robot
from lerobot_bottle.runtime import ChunkQueue, execution_rule
from lerobot_bottle.tasks import TaskOptions

_FINDER_WEIGHT = 0.2
_HIDDEN_WIDTH = 32  # Narrower layers are inputs and outputs.


class ActLitePolicy(StrictLoading, PreTrainedPolicy):
    """Takes states and gives actions in the robot's own units, and images of any size from 0 to 1."""

    config_class = ActLiteConfig
    name = "act_lite"

    def __init__(
        self, config: ActLiteConfig, dataset_stats: dict[str, Any] | None = None, dataset_meta: Any = None, **_: Any
    ) -> None:
        super().__init__(config)
        config.validate_features()
        if config.relative_actions and dataset_meta is not None:
            _require_matching_names(dataset_meta.features)
        joints = config.robot_state_feature.shape[0]
        privileged = config.env_state_feature.shape[0] if config.env_state_feature else 0
        self.state_scaler = Scaler(joints, dataset_stats, OBS_STATE)
        self.env_scaler = Scaler(privileged, dataset_stats, OBS_ENV_STATE) if privileged else None
        self.action_scaler = Scaler(config.action_feature.shape[0], dataset_stats, ACTION, config.relative_actions)
        self.tool_space = None
        if arms := config.tool_space_arms:
            robot = None if config.pretrained_path or dataset_meta is None else _robot(dataset_meta)
            self.tool_space = ToolSpace(arms, config.action_feature.shape[0], robot)
        self.network = ActLiteNetwork(config, joints * config.state_history + privileged + POSE_SIZE * arms)
        if config.backbone == "resnet18" and config.image_features and not config.pretrained_path:
            load_imagenet_weights(self.network.backbones[0].layers)
        self.reset()

    def sample_with(self, generator: torch.Generator) -> None:
        self.network.sampler = generator

    def get_optim_params(self) -> list[dict[str, Any]]:
        pretrained = set(self.network.backbones.parameters()) if self.config.backbone == "resnet18" else set()
        named = self.network.named_parameters() if self.config.optimizer_muon else ()
        hidden = [
            p for name, p in named if name.endswith("weight") and p.ndim > 1 and min(p.shape[:2]) >= _HIDDEN_WIDTH
        ]
        hidden = [p for p in hidden if p not in pretrained]
        groups: list[dict[str, Any]] = [{"params": [p for p in self.parameters() if p not in {*pretrained, *hidden}]}]
        if hidden:
            groups.append({"params": hidden, ORTHOGONAL: True})
        if pretrained:
            groups.append({"params": list(self.network.backbones.parameters()), "lr": self.config.optimizer_lr_resnet})
        return groups

    def reset(self) -> None:
        self._history: deque[Tensor] = deque(maxlen=self.config.state_history)
        self._queue: ChunkQueue | None = None

    def drop_queued_actions(self) -> None:
        self._queue = None

    def count_queued_actions(self) -> int:
        return 0 if self._queue is None else int(self._queue.left.min())

    def queued_actions(self) -> np.ndarray | int:
        """How many more steps each world can take before the policy looks at its images again."""
        return 0 if self._queue is None else self._queue.left

    @torch.no_grad()
    def select_action(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        state = batch[OBS_STATE]
        # Before an episode's start, the history repeats its first frame, as LeRobot's datasets do.
        self._history.extend([state.clone()] * (1 if self._history else self.config.state_history))
        config = self.config
        if self._queue is None:
            rule = execution_rule(vars(config))
            self._queue = ChunkQueue(rule, len(state), config.chunk_size, config.action_feature.shape[0])
        due = self._queue.left == 0
        if due.any():
            batch = {**batch, OBS_STATE: torch.stack(list(self._history), dim=1)}
            chunks = self.predict_action_chunk({key: batch[key][due] for key in config.input_features})
            self._queue.push(due, chunks.float().cpu().numpy())
        return torch.from_numpy(self._queue.pop()).to(state.device)

    @torch.no_grad()
    def predict_action_chunk(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        """Absolute actions, shaped (batch, chunk, actions)."""
        self.eval()
        state, images, anchor = self._inputs(batch)
        return self._predict(state, images, anchor)[0] * self.action_scaler.scale + self.action_scaler.mean + anchor

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, dict[str, float]]:
        config, is_pad = self.config, batch["action_is_pad"]
        state, images, anchor = self._inputs(batch)
        marks = [batch.get(MARKS + key) for key in config.image_features]
        for index, key in enumerate(config.image_features if self.training else ()):
            images[index] = augment(images[index], config.augment_color, config.augment_shift)
            if config.augment_wrist_jolt and "wrist" in key:
                images[index], marks[index] = jolt(images[index], marks[index], config.augment_wrist_jolt)
        target = self.action_scaler(batch[ACTION].reshape(len(state), config.chunk_size, -1) - anchor)
        predicted, kl, missed = self._predict(state, images, anchor, (target, is_pad), marks)
        weight = ~is_pad * (-torch.arange(config.chunk_size).to(target) / (config.loss_horizon or inf)).exp()

        def error(beta: float) -> Tensor:
            errors = smooth_l1_loss(predicted, target, reduction="none", beta=beta).mean(dim=-1)
            return (errors * weight).sum() / weight.sum().clamp(min=1)

        parts = {"l1_loss": error(0).item(), "kl_loss": kl.item(), "finder_loss": missed.item()}
        return error(config.loss_huber) + config.kl_weight * kl + _FINDER_WEIGHT * missed, parts

    def _predict(self, state: Tensor, images: list[Tensor], anchor: Any, *known: Any) -> tuple[Tensor, Tensor, Tensor]:
        """As the network's `forward`, with the chunk in scaled actions."""
        if self.tool_space is None:
            return self.network(state, images, *known)
        scale, (poses, to_joints) = self.action_scaler.scale, self.tool_space(anchor[:, 0])
        output, kl, missed = self.network(torch.cat([state, poses], dim=1), images, *known)
        return self.tool_space.offsets(output, to_joints, scale) / scale, kl, missed

    def _inputs(self, batch: dict[str, Tensor]) -> tuple[Tensor, list[Tensor], Tensor | float]:
        """The network's state vector and images, and the pose that its actions are offsets from."""
        config = self.config
        history = batch[OBS_STATE] if batch[OBS_STATE].ndim == 3 else batch[OBS_STATE][:, None]
        if history.shape[1] != config.state_history:
            raise UserError(
                f"This policy needs {config.state_history} frames of {OBS_STATE}, oldest first. "
                "Call select_action on every step, which keeps them."
            )
        scaled = self.state_scaler(history)
        parts = [scaled[:, -1], 4 * (scaled[:, :-1] - scaled[:, -1:]).flatten(1)]  # The past, as small differences.
        if self.env_scaler is not None:
            parts.append(self.env_scaler(batch[OBS_ENV_STATE]))
        images = [fit_image(batch[key], config.image_height, config.image_width) for key in config.image_features]
        anchor = history[:, -1:, : config.action_feature.shape[0]] if config.relative_actions else 0.0
        return torch.cat(parts, dim=1).clamp(-INPUT_BOUND, INPUT_BOUND), images, anchor


def _robot(dataset_meta: Any) -> Robot:
    if not (made := simulated(dataset_meta.root)):
        raise UserError("Only our own datasets say which robot they are of. Use --policy.tool_space_arms=0.")
    return TaskOptions.from_dict(made["env"]).info.robot


def _require_matching_names(features: dict[str, Any]) -> None:
    actions, states = (features.get(key, {}).get("names") for key in (ACTION, OBS_STATE))
    if isinstance(actions, list) and isinstance(states, list) and actions != states[: len(actions)]:
        raise UserError(
            f"The actions ({', '.join(actions)}) are not targets for the state ({', '.join(states)}). "
            "Use --policy.relative_actions=false."
        )
