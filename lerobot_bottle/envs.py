"""A task as Gymnasium envs: `gym.make_vec` is the batch itself, and `gym.make` a batch of one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, MAX_SEED, PIXELS, TaskOptions
from lerobot_bottle.tasks.task import Outcome

if TYPE_CHECKING:
    from lerobot_bottle.sim.cameras import Cameras

_ALL = slice(None)
_LABELS = np.array([outcome.label for outcome in Outcome])
_SUCCEEDED, _TRUNCATED = (np.equal(end, list(Outcome)) for end in (Outcome.SUCCESS, Outcome.TIMEOUT))
_TERMINATED = ~_TRUNCATED & np.not_equal(Outcome.RUNNING, list(Outcome))
_UNBOUNDED = float(np.finfo(np.float32).max)


class TaskVectorEnv(gym.vector.VectorEnv):
    """`reset(seed=S)` starts episodes S, S + 1 and so on. Later episodes draw their seeds from the training range.

    The reward is 1 on success and otherwise 0.
    """

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        require_choice("render_mode", render_mode, (None, "rgb_array"))
        self._autoreset = AutoresetMode(autoreset_mode)
        require_choice("autoreset_mode", self._autoreset, (AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED))
        self.options = TaskOptions.from_dict(options)
        self.simulation = self.options.make(num_envs)
        info = self.options.info
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": info.fps, "autoreset_mode": self._autoreset}
        self._max_episode_steps = self.simulation.max_steps = min(max_episode_steps or info.max_steps, info.max_steps)
        self.task_description = info.instruction
        self.single_action_space = spaces.Box(*np.array(self.options.action_limits, np.float32))
        low, high = np.pad(
            np.array(info.robot.limits, np.float32), [(0, 0), (0, len(info.state) - len(info.robot.joints))]
        )
        # A reading can pass a joint's limit, by the calibration offset and the give in the end stop.
        observations: dict[str, spaces.Space] = {"agent_pos": spaces.Box(low - 90, high + 90)}
        if self.options.obs_type == PIXELS:
            frame = (self.options.observation_height, self.options.observation_width, 3)
            cameras = self.options.camera_names
            observations["pixels"] = spaces.Dict({name: spaces.Box(0, 255, frame, np.uint8) for name in cameras})
        else:
            observations["environment_state"] = spaces.Box(-_UNBOUNDED, _UNBOUNDED, (len(info.environment_state),))
        self.single_observation_space = spaces.Dict(observations)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._started = False
        self._frames: dict[str, np.ndarray] = {}

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        seeds: Sequence[int | None] = [None] * self.num_envs
        if seed is not None:
            seeds = range(seed, seed + self.num_envs) if isinstance(seed, int | np.integer) else seed
        if len(seeds) != self.num_envs:
            raise UserError(f"Expected one seed, or a list of {self.num_envs}, but got {len(seeds)}.")
        given = [int(s) for s in seeds if s is not None]
        if given:
            require_between("A seed", min(given) if min(given) < 0 else max(given), 0, MAX_SEED)
            super().reset(seed=given[0])
        chosen = self._fresh_seeds(self.num_envs)
        chosen[[s is not None for s in seeds]] = given
        worlds = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs)))
        self.simulation.reset(chosen[worlds], worlds)
        self._started = True
        return self._observe(_ALL), self._info()

    def step(self, actions: Any) -> tuple[dict[str, Any], np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._started:
            raise gym.error.ResetNeeded("Call reset before step.")
        task = self.simulation
        stepped = task.running
        task.step(actions)
        if self._autoreset is AutoresetMode.NEXT_STEP and np.count_nonzero(stepped) < len(stepped):
            ended = np.flatnonzero(~stepped)
            task.reset(self._fresh_seeds(len(ended)), ended)
        info = self._info()
        reward = (info["is_success"] & stepped).astype(float)
        moved = stepped if self._autoreset is AutoresetMode.DISABLED else _ALL
        return self._observe(moved), reward, _TERMINATED[task.outcome], _TRUNCATED[task.outcome], info

    def render(self) -> tuple[Any, ...] | None:
        return tuple(self.simulation.overview()) if self.render_mode else None

    def _fresh_seeds(self, count: int) -> np.ndarray:
        return self.np_random.integers(FIRST_TRAINING_SEED, MAX_SEED, count)

    def _observe(self, moved: np.ndarray | slice) -> dict[str, Any]:
        task = self.simulation
        if self.options.obs_type == PIXELS:
            return {"agent_pos": task.agent_pos(), "pixels": self._redrawn(task.cameras, moved)}
        return {"agent_pos": task.agent_pos(), "environment_state": task.environment_state()}

    def _redrawn(self, cameras: Cameras, worlds: np.ndarray | slice) -> dict[str, np.ndarray]:
        """Every world's frames, of which only those of `worlds` are drawn anew."""
        task = self.simulation
        for name, new in cameras.render(task.seeds[worlds], task.control_step[worlds], task.shown()[worlds]).items():
            if name not in self._frames:
                self._frames[name] = np.zeros((self.num_envs, *new.shape[1:]), np.uint8)
            self._frames[name][worlds] = new
        return {name: frames.copy() for name, frames in self._frames.items()}

    def _info(self) -> dict[str, Any]:
        task = self.simulation
        return {
            "is_success": _SUCCEEDED[task.outcome],
            "outcome": _LABELS[task.outcome],
            "seed": task.seeds.copy(),
            "metrics": task.metrics(),
        }


def _first(batch: dict[str, Any]) -> dict[str, Any]:
    """The first world's arrays, and its single values as Python's."""
    return {k: _first(v) if type(v) is dict else v[0] if v.ndim > 1 else v.item(0) for k, v in batch.items()}


class TaskEnv(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._batch = batch = TaskVectorEnv(1, render_mode, AutoresetMode.DISABLED, **options)
        self.simulation, self.render_mode = batch.simulation, render_mode
        self.metadata = {**self.metadata, "render_fps": batch.metadata["render_fps"]}
        self.observation_space, self.action_space = batch.single_observation_space, batch.single_action_space
        self._max_episode_steps, self.task_description = batch._max_episode_steps, batch.task_description

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self._batch.reset(seed=seed)
        super().reset(seed=seed)
        return _first(observation), _first(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._batch.step([action])
        return _first(observation), reward.item(), terminated.item(), truncated.item(), _first(info)

    def render(self) -> Any:
        frames = self._batch.render()
        return frames[0] if frames else None
