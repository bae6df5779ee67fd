from functools import partial
from typing import Any

import torch
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE
from torch import Tensor

from lerobot_bottle.contract import Description
from lerobot_bottle.policies.composite import CompositePolicy, ask
from lerobot_bottle.policies.staged.configuration_staged import StagedConfig
from lerobot_bottle.robots.g1 import G1
from lerobot_bottle.tasks.bottle_lift_g1 import APPROACH, GRASP, BottleLiftG1Options
from lerobot_bottle.tasks.bottle_lift_g1.sequence import Sequence
from lerobot_bottle.tasks.bottle_lift_g1.views import Scene


class StagedPolicy(CompositePolicy):
    """Each world goes through the sequence at its own pace. Reset it before each batch of episodes."""

    config_class = StagedConfig
    name = "staged"
    _sequence: Sequence | None = None

    @property
    def _env(self) -> BottleLiftG1Options:
        cell = self.config.parts[APPROACH]["fingerprint"]["cell"]
        rates_hz = self.config.parts[APPROACH]["rates_hz"]
        decimation = rates_hz["physics"] // rates_hz["control"]
        return BottleLiftG1Options(hand=cell.get("hand"), waypoint_m=cell.get("waypoint_m"), decimation=decimation)

    def offers(self) -> dict[str, Description]:
        return {stage: self._env.stage(stage).describe() for stage in (APPROACH, GRASP)}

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
