from typing import Any

import numpy as np
import torch
from lerobot.utils.constants import OBS_ENV_STATE
from torch import Tensor

from lerobot_bottle.errors import UserError
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.composite import Parts, load_part
from lerobot_bottle.policies.hierarchical.configuration_hierarchical import HierarchicalConfig
from lerobot_bottle.policies.ppo.modeling_ppo import PpoPolicy
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.cup_pour import CupPourOptions
from lerobot_bottle.tasks.cup_pour.views import FULL, LIFT, REACH, SKILLS, Seen

_TIMER_STEPS = (50, 90)  # When the lift and the pour begin. Undisturbed, each skill is done well before.


class HierarchicalPolicy(PpoPolicy):
    """To the trainer it is a PPO policy, whose outputs become actions through the skills."""

    config_class = HierarchicalConfig
    name = "hierarchical"

    def __init__(self, config: HierarchicalConfig, **given: Any) -> None:
        super().__init__(config, outputs=len(SKILLS), **given)
        offers, loaded = {skill: CupPourOptions().stage(skill).describe() for skill in SKILLS}, {}
        for skill, offer in offers.items():
            if path := getattr(config, skill):
                config.parts[skill], loaded[skill] = load_part(skill, locate(path), offer)
                setattr(config, skill, "")  # The weights travel with the policy, and paths do not.
        self.parts = Parts(config.parts, offers, loaded)
        del self.action_scaler, self.action_limits
        self.reset()

    def _fit_to(self, env: TaskOptions) -> None:
        if not isinstance(env, CupPourOptions) or env.task != FULL or env.residual:
            raise UserError("hierarchical is for --env.type=cup_pour, with its full task and no residual.")

    def reset(self) -> None:
        self._place, self._steps = np.zeros(1, dtype=int), 0

    def to_action(self, output: Tensor, batch: dict[str, Tensor]) -> Tensor:
        if self.config.execution != "manager":
            self._place = self._in_order(batch)
            output = torch.eye(len(SKILLS))[self._place].to(output)
        actions = torch.stack([self.parts[skill].select_action(batch) for skill in SKILLS], dim=1)
        return actions.take_along_dim(output.argmax(dim=1)[:, None, None], dim=1)[:, 0]

    def _in_order(self, batch: dict[str, Tensor]) -> np.ndarray:
        seen = Seen(batch[OBS_ENV_STATE].cpu().numpy())
        self._steps += 1
        if self.config.execution == "timer":
            return np.full(len(seen.values), np.digitize(self._steps, _TIMER_STEPS))
        return self._place + np.choose(self._place, [seen.done(REACH), seen.done(LIFT), False])

    def to_output(self, action: Tensor, state: Tensor) -> Tensor:
        raise UserError("The expert chooses no skills, so a manager cannot imitate it. Leave out the demonstrations.")
