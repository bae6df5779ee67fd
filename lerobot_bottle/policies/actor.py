"""A trained LeRobot policy as an `Actor`, through the same processors as `lerobot-eval`."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.utils import prepare_canonical_observation
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor.relative_action_processor import bind_relative_anchor
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE

import lerobot_bottle.policies.act_lite.configuration_act_lite
import lerobot_bottle.policies.hierarchical.configuration_hierarchical
import lerobot_bottle.policies.ppo.configuration_ppo
import lerobot_bottle.policies.processors
import lerobot_bottle.policies.staged.configuration_staged  # noqa: F401  (they register what a checkpoint names)
from lerobot_bottle import contract
from lerobot_bottle.contract import stored
from lerobot_bottle.policies.threads import is_small, one_thread
from lerobot_bottle.tasks.task import Task


class LoadedPolicy:
    """A verified checkpoint with its processors, on arrays with a row per world. `settings` override its config."""

    def __init__(self, folder: Path, settings: dict[str, Any], sample: bool = False) -> None:
        self.contract = stored.read(folder)
        config = replace(PreTrainedConfig.from_pretrained(folder), pretrained_path=folder, **settings)
        self.policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
        overrides = {"device_processor": {"device": config.device}, "rename_observations_processor": {"rename_map": {}}}
        self.pre, self.post = make_pre_post_processors(config, folder, preprocessor_overrides=overrides)
        bind_relative_anchor(self.policy, self.pre)
        self._draws = torch.Generator()
        if sample:
            self.policy.sample_with(self._draws)

    def reset(self, seed: int = 0) -> None:
        self._draws.manual_seed(seed)
        for part in (self.policy, self.pre, self.post):
            part.reset()

    def due(self) -> np.ndarray:
        """Which worlds' images the next action depends on, as a mask or as one value for all."""
        return np.asarray(getattr(self.policy, "queued_actions", self.policy.count_queued_actions)()) == 0

    @torch.inference_mode()
    def act(self, observation: dict[str, np.ndarray], instruction: str = "") -> np.ndarray:
        batch = {**prepare_canonical_observation(observation), "task": [instruction] * len(observation[OBS_STATE])}
        return self.post(self.policy.select_action(self.pre(batch))).numpy()


class PolicyActor:
    """Only the frames that the policy reads are rendered: none while it has actions queued.

    Attributes:
        observation: The last step's, by the policy's names. Frames are those that were last rendered.
        inference_s: The time of each step that ran the network, without rendering.
    """

    def __init__(self, policy: LoadedPolicy, task: Task, renamed: dict[str, str]) -> None:
        self._policy, self._task, self._renamed = policy, task, renamed
        self._sizes = contract.vector_sizes(policy.contract)
        shape = (task.worlds, task.options.observation_height, task.options.observation_width, 3)
        self._frames = {key: np.zeros(shape, np.uint8) for key in policy.policy.config.image_features}
        self.observation: dict[str, np.ndarray] = {}
        self.inference_s: list[float] = []

    def as_on_a_robot(self) -> AbstractContextManager[None]:
        return one_thread() if is_small(self._policy.contract) else nullcontext()

    def reset(self) -> None:
        self._policy.reset(int(self._task.seeds[0]))  # Sampled actions then depend on no earlier batch.

    def act(self) -> np.ndarray:
        task, due = self._task, self._policy.due()
        readers = {OBS_STATE: task.agent_pos, OBS_ENV_STATE: task.environment_state}
        vectors = {key: readers[key]()[:, :size] for key, size in self._sizes.items()}
        worlds = np.flatnonzero(due & task.running)
        for name, frames in task.images(worlds).items() if self._frames and len(worlds) else ():
            if (key := self._renamed.get(contract.IMAGES + name, contract.IMAGES + name)) in self._frames:
                self._frames[key][worlds] = frames
        self.observation = vectors | self._frames
        began = time.perf_counter()
        action = self._policy.act(self.observation if due.any() else vectors, task.info.instruction)
        if due.any():
            self.inference_s.append(time.perf_counter() - began)
        return action
