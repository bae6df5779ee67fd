from dataclasses import dataclass, field

from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import NormalizationMode
from lerobot.optim.optimizers import AdamWConfig
from lerobot.optim.schedulers import CosineAnnealingWithWarmupSchedulerConfig

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.policies.muon import MuonConfig


@PreTrainedConfig.register_subclass("act_lite")
@dataclass
class ActLiteConfig(PreTrainedConfig):
    """An action-chunking transformer (Zhao et al., 2023) sized for a CPU."""

    push_to_hub: bool = False
    # The model normalises for itself, so its statistics are saved and loaded with its weights.
    normalization_mapping: dict[str, NormalizationMode] = field(default_factory=dict)

    # cnn: a small network for each camera. resnet18: one network for all, pretrained on ImageNet.
    backbone: str = "cnn"
    # One cnn for all cameras.
    shared_backbone: bool = False
    # Frames of any size are cropped about their centre to this shape, then resized to it.
    image_height: int = 64
    image_width: int = 64
    cnn_channels: tuple[int, ...] = (32, 48, 96)
    # The cnn also finds the task's object in each frame. Generated demonstrations mark it for training.
    finder: bool = False
    # Frames of robot state that the policy sees, the present one included.
    state_history: int = 1

    chunk_size: int = 16
    # Learn targets as offsets from the present state. Actions must then be in the state's order and units.
    relative_actions: bool = True
    # For so many like arms in radians: see the tools' poses, and learn moves of the tools. It needs relative_actions.
    tool_space_arms: int = 0
    # prefix: run `n_action_steps` of each chunk. ensemble: predict on every step and average the chunks.
    # adaptive: as prefix, but run `n_action_steps_moving` when the gripper is about to move.
    execution: str = "prefix"
    n_action_steps: int = 12
    n_action_steps_moving: int = 4
    # The gripper moves when its targets in the prefix span more than this, in its own units.
    gripper_motion: float = 10.0
    # It also counts as moving when its first target lies strictly between these two.
    gripper_between: tuple[float, ...] = ()
    gripper_indices: tuple[int, ...] = (-1,)
    temporal_ensemble_coeff: float = 0.01

    dim_model: int = 96
    # Further hidden layers for the state and the finder's sightings.
    state_layers: tuple[int, ...] = ()
    n_heads: int = 4
    dim_feedforward: int = 256
    n_encoder_layers: int = 0
    n_decoder_layers: int = 2
    # One decoder query predicts this many consecutive actions, which saves most of the decoder's work.
    actions_per_query: int = 4
    dropout: float = 0.0

    # Errors below this, in scaled actions, count by their square. Then rare large ones, such as corrections, stand out.
    loss_huber: float = 0.0
    # If set, an action's weight in the loss falls by e over so many steps of the chunk.
    loss_horizon: float = 0.0

    use_vae: bool = False
    latent_dim: int = 16
    kl_weight: float = 10.0

    # In training, each image's colour channels are scaled by up to this part.
    augment_color: float = 0.2
    # In training, each image is moved by up to this many pixels.
    augment_shift: float = 0.0
    # In training, the chance that a wrist camera's frames are moved by 4 pixels, on each axis. The finder allows this.
    augment_wrist_jolt: float = 0.0

    # Train the hidden matrices by Muon, and only the rest by AdamW.
    optimizer_muon: bool = False
    optimizer_lr: float = 2e-3
    optimizer_lr_resnet: float = 1e-4
    optimizer_weight_decay: float = 0.05
    warmup_steps: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("backbone", self.backbone, ("cnn", "resnet18"))
        require_choice("execution", self.execution, ("prefix", "ensemble", "adaptive"))
        for name in ("chunk_size", "state_history", "actions_per_query", "n_heads", "n_decoder_layers"):
            require_between(name, getattr(self, name), 1, 1000)
        for name in ("image_height", "image_width"):
            require_between(name, getattr(self, name), 16, 2048)
        require_between("n_action_steps, which is a part of chunk_size,", self.n_action_steps, 1, self.chunk_size)
        if self.execution == "adaptive":
            require_between("n_action_steps_moving", self.n_action_steps_moving, 1, self.n_action_steps)
        require_between("augment_wrist_jolt", self.augment_wrist_jolt, 0, 1)
        require_between("loss_huber", self.loss_huber, 0, 100)
        require_between("loss_horizon", self.loss_horizon, 0, 10_000)
        require_between(
            "tool_space_arms, which needs relative_actions,", self.tool_space_arms, 0, 8 * self.relative_actions
        )
        if self.finder and (self.backbone != "cnn" or self.augment_shift):
            raise UserError(
                "The finder needs the cnn backbone, and frames that are not shifted. Use --policy.finder=false."
            )
        if len(self.gripper_between) not in (0, 2):
            raise UserError("gripper_between must be two openings, such as [0.1,0.9].")
        if self.dim_model % self.n_heads:
            raise UserError(f"dim_model ({self.dim_model}) must be a multiple of n_heads ({self.n_heads}).")
        if self.n_obs_steps != 1:
            raise UserError("act_lite sees one image a camera. For past robot states, set state_history.")

    def validate_features(self) -> None:
        if self.robot_state_feature is None or not (self.image_features or self.env_state_feature):
            raise UserError(
                "act_lite needs observation.state, and images or observation.environment_state. "
                f"It was given: {', '.join(self.input_features)}."
            )
        if self.relative_actions and self.robot_state_feature.shape[0] < self.action_feature.shape[0]:
            raise UserError("The state has no value for every action. Use --policy.relative_actions=false.")

    def get_optimizer_preset(self) -> AdamWConfig:
        return (MuonConfig if self.optimizer_muon else AdamWConfig)(
            lr=self.optimizer_lr, betas=(0.9, 0.98), weight_decay=self.optimizer_weight_decay, fused=True
        )

    def get_scheduler_preset(self) -> CosineAnnealingWithWarmupSchedulerConfig:
        return CosineAnnealingWithWarmupSchedulerConfig(num_warmup_steps=self.warmup_steps)

    @property
    def state_observation_delta_indices(self) -> list[int] | None:
        return list(range(1 - self.state_history, 1)) if self.state_history > 1 else None

    @property
    def observation_delta_indices(self) -> None:
        return None

    @property
    def action_delta_indices(self) -> list[int]:
        return list(range(self.chunk_size))

    @property
    def reward_delta_indices(self) -> None:
        return None
