from dataclasses import dataclass, field
from typing import Any

from lerobot.configs.policies import PreTrainedConfig

from lerobot_bottle.errors import UserError, require_choice
from lerobot_bottle.policies.ppo.configuration_ppo import PpoConfig
from lerobot_bottle.runtime import CHOOSERS


@PreTrainedConfig.register_subclass("hierarchical")
@dataclass
class HierarchicalConfig(PpoConfig):
    """PPO's settings are the manager's. It gives each skill a score, and the highest runs."""

    relative_actions: bool = False
    # To train a manager: each skill's ppo policy, or a hierarchical one to take it from.
    reach: str = ""
    lift: str = ""
    pour: str = ""
    # The contract of each skill, once they are loaded.
    parts: dict[str, Any] = field(default_factory=dict)
    # manager, or in its place a fixed order: sequence waits until each skill is done, and timer does not.
    execution: str = CHOOSERS[0]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("execution", self.execution, CHOOSERS)
        if not (self.parts or (self.reach and self.lift and self.pour)):
            raise UserError(
                "hierarchical needs its trained skills, as --policy.reach, --policy.lift and --policy.pour. "
                "`lerobot-bottle run --env.type=cup_pour` trains them and then the manager."
            )
