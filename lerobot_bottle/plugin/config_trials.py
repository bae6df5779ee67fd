from dataclasses import dataclass
from pathlib import Path

from lerobot.rollout.configs import RolloutStrategyConfig

from lerobot_bottle.errors import require_between


@RolloutStrategyConfig.register_subclass("trials")
@dataclass
class TrialsConfig(RolloutStrategyConfig):
    """Attempts of --duration seconds each, which you mark as success or failure for the policy's card."""

    episodes: int = 20
    # What the card should say about this run, such as the bottle or the light.
    note: str = ""
    # The bundle that gets the results: by default the policy's own folder, or else a copy under outputs.
    output_dir: Path | None = None

    def __post_init__(self) -> None:
        require_between("--strategy.episodes", self.episodes, 1, 10_000)
