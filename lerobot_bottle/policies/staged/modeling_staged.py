from functools import partial
from pathlib import Path
from typing import Any

import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE
from torch import Tensor

from lerobot_bottle import contract
from lerobot_bottle.policies.composite import Parts, ask, features_in
from lerobot_bottle.policies.ppo.modeling_ppo import PpoPolicy
from lerobot_bottle.policies.processors import plain_processors, with_own_contract
from lerobot_bottle.policies.staged.configuration_staged import StagedConfig
from lerobot_bottle.policies.strict import StrictLoading
from lerobot_bottle.robots.g1 import G1
from lerobot_bottle.tasks.bottle_lift_g1 import APPROACH, GRASP, BottleLiftG1Options
from lerobot_bottle.tasks.bottle_lift_g1.sequence import Sequence
from lerobot_bottle.tasks.bottle_lift_g1.views import Scene


class StagedPolicy(StrictLoading, PreTrainedPolicy):
    """Each world goes through the sequence at its own pace. Reset it before each batch of episodes."""

    config_class = StagedConfig
    name = "staged"
    _sequence: Sequence | None = None

    def __init__(self, config: StagedConfig, loaded: dict[str, PpoPolicy] | None = None, **_: Any) -> None:
        super().__init__(config)
        config.validate_features()
        self.parts = Parts(
            config.parts, {stage: self._env.stage(stage).describe() for stage in (APPROACH, GRASP)}, loaded
        )

    @property
    def _env(self) -> BottleLiftG1Options:
        cell = self.config.parts[APPROACH]["fingerprint"]["cell"]
        rates_hz = self.config.parts[APPROACH]["rates_hz"]
        decimation = rates_hz["physics"] // rates_hz["control"]
        return BottleLiftG1Options(hand=cell.get("hand"), waypoint_m=cell.get("waypoint_m"), decimation=decimation)

    def sample_with(self, generator: torch.Generator) -> None:
        for part in self.parts.values():
            part.sample_with(generator)

    def reset(self) -> None:
        if self._sequence:
            self._sequence.reset()

    @torch.no_grad()
    def select_action(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        state, rule = batch[OBS_STATE], self.config.execution
        if self._sequence is None or len(self._sequence.clock) != len(state):
            env = self._env
            self._sequence = Sequence(G1[env.hand], len(state), env.waypoint_m, follow_bottle=rule != "fixed_path")
        scene = Scene(state.cpu().numpy(), batch[OBS_ENV_STATE].cpu().numpy())
        residual = None if rule == "zero_residual" else partial(ask, self.parts[GRASP])
        targets = self._sequence.act(scene, partial(ask, self.parts[APPROACH]), residual)
        return torch.from_numpy(targets).to(state.device)

    def predict_action_chunk(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        return self.select_action(batch)[:, None]

    def get_optim_params(self) -> Any:
        return self.config.get_optimizer_preset()

    def forward(self, batch: dict[str, Tensor]) -> Any:
        return self.get_optim_params()


def join(env: BottleLiftG1Options, parts: dict[str, tuple[contract.Contract, PpoPolicy]], folder: Path) -> None:
    """Save `parts` as one policy for `env`."""
    contracts, loaded = {name: part[0] for name, part in parts.items()}, {name: part[1] for name, part in parts.items()}
    totals = {key: sum(agreed["data"][key] for agreed in contracts.values()) for key in ("episodes", "frames")}
    agreed = contract.begin(env.describe(), {"repo_id": None, **totals})
    policy = StagedPolicy(StagedConfig(parts=contracts, device="cpu", **features_in(agreed)), loaded)
    policy.save_pretrained(folder)
    for processor in with_own_contract(plain_processors(policy.config), agreed):
        processor.save_pretrained(folder)
