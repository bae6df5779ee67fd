"""A trained LeRobot policy as an `Actor`, through the same processors as `lerobot-eval`."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.utils import prepare_canonical_observation
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor.relative_action_processor import bind_relative_anchor
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE

import lerobot_bottle.policies.act_lite.configuration_act_lite  # noqa: F401  (registers the type)
from lerobot_bottle import contract
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import sha256
from lerobot_bottle.policies.checkpoint import read_contract
from lerobot_bottle.policies.processors import WEIGHTS
from lerobot_bottle.rollout import ActorFactory
from lerobot_bottle.tasks.task import Task


class PolicyActor:
    """Only the frames that the policy reads are rendered: none while it has actions queued."""

    def __init__(self, folder: Path, task: Task) -> None:
        agreed = read_contract(folder)
        contract.check(agreed, task.options.describe(), task.options.transfer)
        for name, digest in agreed.get("sha256", {}).items():
            if sha256(folder / name) != digest:
                raise UserError(f"{folder / WEIGHTS} is not the file that its contract describes. Fetch it again.")
        config = PreTrainedConfig.from_pretrained(folder)
        self._task = task
        self._policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
        self._pre, self._post = make_pre_post_processors(
            config, folder, preprocessor_overrides={"device_processor": {"device": config.device}}
        )
        bind_relative_anchor(self._policy, self._pre)
        shape = (task.worlds, task.options.observation_height, task.options.observation_width, 3)
        self._frames = {key: np.zeros(shape, np.uint8) for key in config.image_features}

    def reset(self) -> None:
        for part in (self._policy, self._pre, self._post):
            part.reset()

    @torch.inference_mode()
    def act(self) -> np.ndarray:
        task, policy = self._task, self._policy
        observation = {OBS_STATE: task.agent_pos()}
        if policy.config.env_state_feature:
            observation[OBS_ENV_STATE] = task.environment_state()
        queued = getattr(policy, "queued_actions", policy.count_queued_actions)()
        due = torch.as_tensor(queued).cpu().numpy() == 0
        if self._frames and due.any():
            worlds = np.flatnonzero(due & task.running)
            for name, frames in task.images(worlds).items():
                if contract.IMAGES + name in self._frames:
                    self._frames[contract.IMAGES + name][worlds] = frames
            observation |= self._frames
        batch = {**prepare_canonical_observation(observation), "task": [task.info.instruction] * task.worlds}
        return self._post(policy.select_action(self._pre(batch))).numpy()


def actor_factory(folder: Path) -> ActorFactory:
    return partial(PolicyActor, folder)


def identify(folder: Path) -> dict[str, str]:
    """What a report records about the policy that it tested."""
    return {"type": read_contract(folder)["policy"]["type"], "sha256": sha256(folder / WEIGHTS)}
