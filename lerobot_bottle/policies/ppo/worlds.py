"""The episodes that a learner plays, which go on from one rollout to the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np
import torch
from lerobot.utils.constants import OBS_ENV_STATE, OBS_STATE
from torch import Tensor

from lerobot_bottle.policies.ppo.curriculum import Stage
from lerobot_bottle.policies.ppo.modeling_ppo import PRIVILEGED, PpoPolicy
from lerobot_bottle.tasks import reward
from lerobot_bottle.tasks.task import Outcome

_VOID = (Outcome.NON_FINITE, Outcome.RESET_ERROR)
_CUT_SHORT = (Outcome.RUNNING, Outcome.TIMEOUT, Outcome.SUCCESS)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Torch's idle threads would spin on the cores that the physics needs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Worlds:
    """An episode follows from its seed and the policy's outputs, so those are all that a checkpoint has to keep."""

    def __init__(self, policy: PpoPolicy, stage: Stage, first_seed: int, seed_stride: int) -> None:
        self._policy, self._repeat = policy, policy.config.rollout_repeat
        self.task = task = stage.env.make(policy.config.rollout_worlds)
        self._script = task.make_script() if stage.imitate else None
        self.next_seed, self._stride = first_seed, seed_stride
        self._all = np.arange(task.worlds)
        self._decisions = np.zeros(task.worlds, dtype=np.int64)
        # Row 0 stands for the time before the episode.
        self._outputs = np.zeros((task.worlds, task.max_steps // self._repeat + 2, len(task.info.max_lead)), np.float32)
        self._returns = np.zeros(task.worlds)

    @torch.no_grad()
    def play(self, noise: Tensor, weights: dict[str, float]) -> dict[str, Tensor]:
        """A rollout, shaped (steps, worlds, ...) like `noise`. Its inputs are raw, and `next.` ones follow a step."""
        policy, task, rows = self._policy, self.task, []
        with _one_thread():
            for step_noise in noise * policy.log_std.exp():
                self._restart()
                seen, before = self._observe(), task.control_step.copy()
                if self._script:
                    mean = policy.to_output(torch.from_numpy(self._script.act()), seen[OBS_STATE])
                else:
                    mean = policy.actor(policy.inputs(seen))
                output = mean + step_noise
                terms = self._step(output.clamp(-1, 1).numpy())
                earned = {name: weight * np.nan_to_num(terms[name]) for name, weight in weights.items()}
                self._returns += (total := sum(earned.values()))
                arrays = {
                    **{f"reward/{name}": values.astype(np.float32) for name, values in earned.items()},
                    "reward": np.asarray(total, np.float32),
                    "return": self._returns.copy(),
                    "frames": task.control_step - before,
                    "outcome": task.outcome.copy(),
                    "failed": terms[reward.FAILURE],
                }
                after = {f"next.{key}": value for key, value in self._observe().items()}
                tensors = {key: torch.from_numpy(value) for key, value in arrays.items()}
                rows.append({**seen, "mean": mean, "output": output, **tensors, **after})
            self._restart()
        rollout = {key: torch.stack([row[key] for row in rows]) for key in rows[0]}
        return rollout | {"kept": _kept(rollout["outcome"])}

    def _observe(self) -> dict[str, Tensor]:
        task = self.task
        hidden = [self._outputs[self._all, self._decisions], *(task.draw[name] for name in task.info.hidden_ranges)]
        seen = {OBS_STATE: task.agent_pos(), OBS_ENV_STATE: task.environment_state(), PRIVILEGED: np.hstack(hidden)}
        return {key: torch.from_numpy(value).float().nan_to_num(0, 0, 0) for key, value in seen.items()}

    def _step(self, output: np.ndarray) -> dict[str, np.ndarray]:
        task, change = self.task, output - self._outputs[self._all, self._decisions]
        self._decisions += task.running
        self._outputs[self._all, self._decisions] = output * task.running[:, None]
        for _ in range(self._repeat):
            state = torch.from_numpy(task.agent_pos()).nan_to_num()
            task.step(self._policy.to_action(torch.from_numpy(output), state).numpy())
        return {
            **task.reward_terms(),
            reward.SUCCESS: task.outcome == Outcome.SUCCESS,
            reward.FAILURE: ~np.isin(task.outcome, _CUT_SHORT),
            reward.EFFORT: np.square(output).mean(axis=1),
            reward.JERK: np.square(change).mean(axis=1),
        }

    def _restart(self) -> None:
        ended = np.flatnonzero(~self.task.running)
        self._start(ended, self.next_seed + self._stride * np.arange(len(ended)))
        self.next_seed += self._stride * len(ended)

    def _start(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        if len(worlds):
            self.task.reset(seeds, worlds)
            self._decisions[worlds] = self._returns[worlds] = 0
            if self._script:
                self._script.reset(worlds)

    def state(self) -> dict[str, Tensor]:
        arrays = {"seeds": self.task.seeds, "decisions": self._decisions, "returns": self._returns}
        arrays |= {"outputs": self._outputs, "next_seed": np.array(self.next_seed)}
        return {name: torch.from_numpy(values.copy()) for name, values in arrays.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        """Play the saved episodes again, each begun so late that all arrive together."""
        seeds, decisions, outputs = (state[name].numpy() for name in ("seeds", "decisions", "outputs"))
        for left in count(decisions.max(), -1):
            worlds = np.flatnonzero(decisions == left)
            self._start(worlds, seeds[worlds])
            if not left:
                break
            if self._script:
                self._script.act()
            self._step(outputs[self._all, self._decisions + 1])
        self._returns, self.next_seed = state["returns"].numpy().copy(), int(state["next_seed"])


def _kept(outcome: Tensor) -> Tensor:
    """False for each step of an episode that began wrongly or whose physics diverged."""
    void, ended = torch.isin(outcome, torch.tensor(_VOID)), outcome != Outcome.RUNNING
    for step in reversed(range(len(outcome) - 1)):
        void[step] |= void[step + 1] & ~ended[step]
    return ~void
