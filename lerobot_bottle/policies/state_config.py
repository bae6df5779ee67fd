"""What the configs of policies that read the true state, one step at a time, have in common."""

from dataclasses import dataclass, field

from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import NormalizationMode

from lerobot_bottle.errors import UserError


@dataclass
class StateConfig(PreTrainedConfig):
    push_to_hub: bool = False
    # The model normalises for itself, so its statistics are saved and loaded with its weights.
    normalization_mapping: dict[str, NormalizationMode] = field(default_factory=dict)

    @property
    def chunk_size(self) -> int:
        return 1

    def validate_features(self) -> None:
        if self.image_features or self.robot_state_feature is None or self.env_state_feature is None:
            raise UserError(
                f"{self.type} reads observation.state and observation.environment_state, and no image. "
                f"It was given: {', '.join(self.input_features)}."
            )

    def get_scheduler_preset(self) -> None:
        return None

    @property
    def observation_delta_indices(self) -> None:
        return None

    @property
    def action_delta_indices(self) -> None:
        return None

    @property
    def reward_delta_indices(self) -> None:
        return None
