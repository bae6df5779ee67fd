"""The episodes that a learner plays, which go on from one rollout to the next."""

import numpy as np
import torch
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE
from torch import Tensor

from lerobot_bottle.policies.ppo.curriculum import Stage
from lerobot_bottle.policies.ppo.modeling_ppo import PRIVILEGED, PpoPolicy
from lerobot_bottle.policies.threads import one_thread
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.tasks import reward
from lerobot_bottle.tasks.task import Outcome

_VOID = (Outcome.NON_FINITE, Outcome.RESET_ERROR)
_CUT_SHORT = (Outcome.RUNNING, Outcome.TIMEOUT, Outcome.SUCCESS)


class Worlds:
    """An episode follows from its seed and the policy's outputs, so those are all that a checkpoint has to keep."""

    def __init__(self, policy: PpoPolicy, stage: Stage, first_seed: int, seed_stride: int) -> None:
        self._policy, self._config = policy, policy.config
        self.task = task = stage.env.make(policy.config.rollout_worlds)
        self._script = task.make_script() if stage.imitate else None
        self.next_seed, self._stride = first_seed, seed_stride
        self._all = np.arange(task.worlds)
        # By the control step that each led to. Row 0 stands for the time before the episode.
        self._outputs = np.zeros((task.worlds, task.max_steps + 1, len(policy.log_std)), np.float32)
        self._returns, self._cut_at = np.zeros((2, task.worlds))

    @torch.no_grad()
    def play(self, noise: Tensor, weights: dict[str, float]) -> dict[str, Tensor]:
        """A rollout, shaped (steps, worlds, ...) like `noise`. Its inputs are raw, and `next.` ones follow a step."""
        with one_thread():
            self._restart()
            rows = [self._sample(step_noise, weights) for step_noise in noise * self._policy.log_std.exp()]
        rollout = {key: torch.stack([row[key] for row in rows]) for key in rows[0]}
        return rollout | {"kept": _kept(rollout["outcome"])}

    def _sample(self, noise: Tensor, weights: dict[str, float]) -> dict[str, Tensor]:
        """Keep the noise for some control steps, while the mean follows the state as it will in use."""
        task, began, last = self.task, self.task.control_step.copy(), self._last_output()
        seen = self._observe()
        mean = self._mean(seen)
        self._step((mean + noise).clamp(-1, 1), seen)
        output = self._last_output()
        for _ in range(self._config.rollout_repeat - 1):
            now = self._observe(privileged=False)
            self._step((self._mean(now) + noise).clamp(-1, 1), now)
        task.outcome[task.running & (task.control_step >= self._cut_at)] = Outcome.TIMEOUT
        terms = {
            **task.reward_terms(),
            reward.SUCCESS: task.outcome == Outcome.SUCCESS,
            reward.FAILURE: ~np.isin(task.outcome, _CUT_SHORT),
            reward.EFFORT: np.square(output).mean(axis=1),
            reward.JERK: np.square(self._last_output() - last).mean(axis=1),
        }
        earned = np.nan_to_num(np.array([weight * terms[name] for name, weight in weights.items()], np.float32))
        self._returns += earned.sum(axis=0)
        arrays = {
            "rewards": earned.T,
            "return": self._returns.copy(),
            "frames": task.control_step - began,
            "outcome": task.outcome.copy(),
            "failed": terms[reward.FAILURE],
        }
        after = {f"next.{key}": value for key, value in self._observe().items()}
        self._restart()
        tensors = {key: torch.from_numpy(value) for key, value in arrays.items()}
        return {**seen, "mean": mean, "output": mean + noise, **tensors, **after}

    def _last_output(self) -> np.ndarray:
        return self._outputs[self._all, self.task.control_step]

    def _observe(self, privileged: bool = True) -> dict[str, Tensor]:
        task = self.task
        seen = {OBS_STATE: task.agent_pos(), OBS_ENV_STATE: task.environment_state()}
        if privileged:
            seen[PRIVILEGED] = np.hstack([self._last_output(), *(task.draw[name] for name in task.info.hidden_ranges)])
        return {key: torch.from_numpy(value).float().nan_to_num(0, 0, 0) for key, value in seen.items()}

    def _mean(self, seen: dict[str, Tensor]) -> Tensor:
        if self._script:
            return self._policy.to_output(torch.from_numpy(self._script.act()), seen[OBS_STATE]).nan_to_num()
        return self._policy.actor(self._policy.inputs(seen))

    def _step(self, output: Tensor, seen: dict[str, Tensor]) -> None:
        running = np.flatnonzero(self.task.running)
        self.task.step(self._policy.to_action(output, seen).numpy())
        self._outputs[running, self.task.control_step[running]] = output.numpy()[running]

    def _restart(self) -> None:
        ended = np.flatnonzero(~self.task.running)
        self._start(ended, self.next_seed + self._stride * np.arange(len(ended)))
        self.next_seed += self._stride * len(ended)

    def _start(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        if not len(worlds):
            return
        self.task.reset(seeds, worlds)
        self._returns[worlds] = 0
        # The cut differs by seed, or the worlds would stay in step and each rollout would show a single phase.
        spread = 0.8 + 0.4 * uniform(seeds, "time_share")[:, 0]
        self._cut_at[worlds] = self._config.rollout_time_share * spread * self.task.max_steps
        if self._script:
            self._script.reset(worlds)

    def state(self) -> dict[str, Tensor]:
        arrays = {"seeds": self.task.seeds, "control_step": self.task.control_step, "returns": self._returns}
        arrays |= {"outputs": self._outputs, "next_seed": np.array(self.next_seed)}
        return {name: torch.from_numpy(values.copy()) for name, values in arrays.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        """Play the saved episodes again, each begun so late that all arrive together."""
        seeds, lengths = state["seeds"].numpy(), state["control_step"].numpy()
        for left in range(lengths.max(), -1, -1):
            worlds = np.flatnonzero(lengths == left)
            self._start(worlds, seeds[worlds])
            if left:
                seen = self._observe()
                self._mean(seen)  # A script has a state of its own.
                self._step(state["outputs"][self._all, self.task.control_step + 1], seen)
        self._returns, self.next_seed = state["returns"].numpy().copy(), int(state["next_seed"])


def _kept(outcome: Tensor) -> Tensor:
    """False for each step of an episode that began wrongly or whose physics diverged."""
    void, ended = torch.isin(outcome, torch.tensor(_VOID)), outcome != Outcome.RUNNING
    for step in reversed(range(len(outcome) - 1)):
        void[step] |= void[step + 1] & ~ended[step]
    return ~void
