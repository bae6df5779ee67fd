from dataclasses import dataclass, field
from typing import Any

from lerobot.configs.policies import PreTrainedConfig

from lerobot_bottle.errors import UserError, require_choice
from lerobot_bottle.policies.state_config import StateConfig
from lerobot_bottle.runtime import SEQUENCES


@PreTrainedConfig.register_subclass("staged")
@dataclass
class StagedConfig(StateConfig):
    """`lerobot-bottle run --env.type=bottle_lift_g1` trains its two stages, and writes this."""

    # The contract of each stage: approach and grasp.
    parts: dict[str, Any] = field(default_factory=dict)
    # sequence, or that with a part left out: zero_residual, or fixed_path to where the bottle nominally stands.
    execution: str = SEQUENCES[0]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("execution", self.execution, SEQUENCES)
        if set(self.parts) != {"approach", "grasp"}:
            raise UserError(
                "staged is joined from two trained ppo policies, and is not trained itself. Make it with "
                "`lerobot-bottle run --env.type=bottle_lift_g1`."
            )

    def get_optimizer_preset(self) -> Any:
        raise UserError("The stages of staged are frozen. Train each as ppo, with --env.task=approach or grasp.")
