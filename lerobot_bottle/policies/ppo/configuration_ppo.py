from dataclasses import dataclass

from lerobot.configs.policies import PreTrainedConfig
from lerobot.optim.optimizers import AdamConfig

from lerobot_bottle.errors import require_between, require_choice
from lerobot_bottle.policies.state_config import StateConfig
from lerobot_bottle.tasks.options import MAX_WORLDS, VALIDATION_SEEDS

MAX_ROLLOUT_SAMPLES = 2**22


@PreTrainedConfig.register_subclass("ppo")
@dataclass
class PpoConfig(StateConfig):
    """A Gaussian policy over the true state. One step of `lerobot-train` is one minibatch."""

    # The hidden layers of the actor, and of the critic.
    hidden_sizes: tuple[int, ...] = (128, 128)
    # silu or elu
    feedforward_activation: str = "silu"
    # The critic also sees the last output, and what the actor cannot: masses, friction, gains and delay.
    privileged_critic: bool = True
    # These two are set from the env: the size of that extra input, and whether outputs are offsets from the state.
    privileged_size: int = 0
    relative_actions: bool = True

    rollout_worlds: int = 512
    # Samples from each world in a rollout.
    rollout_steps: int = 6
    # Control steps in a sample. Its noise is kept through them, which explores further.
    rollout_repeat: int = 3
    # Training episodes are cut off at about this part of the time limit, since waiting teaches little.
    rollout_time_share: float = 0.6
    epochs: int = 5
    gamma: float = 0.85
    gae_lambda: float = 0.6
    clip_ratio: float = 0.3
    value_coef: float = 1.0
    entropy_coef: float = 0.005
    initial_std: float = 0.3
    # After each rollout's epochs, the learning rate moves so as to bring their KL divergence towards this. 0 fixes it.
    target_kl: float = 0.04
    optimizer_lr: float = 1e-3
    optimizer_grad_clip_norm: float = 1.0
    # Each checkpoint is played on so many validation seeds, and `checkpoints/best` points to the winner.
    validation_episodes: int = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        limits = {
            "rollout_worlds": (1, MAX_WORLDS),
            "rollout_steps": (1, 10_000),
            "rollout_repeat": (1, 30),
            "rollout_time_share": (0.01, 2),
            "epochs": (1, 100),
            "gamma": (0, 0.9999),
            "gae_lambda": (0, 1),
            "clip_ratio": (0.001, 1),
            "value_coef": (0, 100),
            "entropy_coef": (0, 1),
            "initial_std": (0.001, 10),
            "target_kl": (0, 1),
            "optimizer_lr": (0, 1),
            "validation_episodes": (1, len(VALIDATION_SEEDS)),
            "n_obs_steps": (1, 1),
        }
        for name, (low, high) in limits.items():
            require_between(f"--policy.{name}", getattr(self, name), low, high)
        require_choice("--policy.feedforward_activation", self.feedforward_activation, ("silu", "elu"))
        for size in self.hidden_sizes:
            require_between("Each of --policy.hidden_sizes", size, 1, 8192)
        require_between("--policy.rollout_worlds times rollout_steps", self.rollout_samples, 2, MAX_ROLLOUT_SAMPLES)

    @property
    def rollout_samples(self) -> int:
        return self.rollout_worlds * self.rollout_steps

    def get_optimizer_preset(self) -> AdamConfig:
        return AdamConfig(lr=self.optimizer_lr, grad_clip_norm=self.optimizer_grad_clip_norm, fused=True)
