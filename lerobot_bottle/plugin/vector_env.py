"""A task's batch as LeRobot wants it."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from lerobot_bottle.envs import TaskVectorEnv
from lerobot_bottle.tasks.options import STATE, VALIDATION_SEEDS
from lerobot_bottle.tasks.task import Task

_PREVIEW = (48, 64)
_FILMED = 10  # `lerobot-eval` makes videos of no more episodes than this.


class LeRobotVectorEnv(TaskVectorEnv):
    latest: ClassVar[Task | None] = None
    """The simulation of the last env with one world, which is that of LeRobot's simulated robot."""

    def __init__(self, num_envs: int, validation_only: bool = False, **options: Any) -> None:
        super().__init__(num_envs, autoreset_mode=AutoresetMode.DISABLED, **options)
        self._validation_only = validation_only
        if num_envs == 1:
            LeRobotVectorEnv.latest = self.simulation
        self._preview = None
        if self.options.obs_type == STATE:
            # `lerobot-eval` makes its videos from the first image observation, and fails without one.
            self._preview = self.simulation.make_cameras(["overview"], *_PREVIEW, shadows=False)
            pixels = spaces.Dict(overview=spaces.Box(0, 255, (*_PREVIEW, 3), np.uint8))
            self.single_observation_space: Any = spaces.Dict({**self.single_observation_space, "pixels": pixels})
            self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        if self._validation_only and isinstance(seed, list):
            seed = [s if s is None else s % len(VALIDATION_SEEDS) for s in seed]
        return super().reset(seed=seed, options=options)

    def _observe(self, moved: np.ndarray | slice) -> dict[str, Any]:
        if not self._preview:
            return super()._observe(moved)
        worlds = np.arange(self.num_envs)[moved]
        return {**super()._observe(moved), "pixels": self._redrawn(self._preview, worlds[worlds < _FILMED])}
