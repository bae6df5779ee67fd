"""Runs an exported policy with numpy and onnxruntime alone. `export` copies this file beside the model.

    policy = Policy("path/to/export")
    policy.reset()                         # before each episode
    action = policy.act(observation)       # on every control step
    targets = policy.joint_targets(observation)  # in its place, where actions are steps of the tool

`python runtime.py` replays the reference episodes, and prints the largest error and the time of one inference.
"""

import hashlib
import json
import sys
import time
from collections import deque
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

MODEL, REFERENCE = "policy.onnx", "reference.npz"
STATE = "observation.state"
TOLERANCE = 1e-4
"""How far an exported action may be from PyTorch's, as a part of that action's range."""


FLAT = "obs"
"""The one input of a policy whose last observation holds all the others."""
SEQUENCES = ("sequence", "zero_residual", "fixed_path")
"""The rules of a policy that runs its own parts in turn, and has no chunks."""
CHOOSERS = ("manager", "sequence", "timer")
"""The rules of a policy that chooses among skills."""


def execution_rule(config: Mapping[str, Any]) -> dict[str, Any]:
    """The rule that turns chunks into actions, with only the settings that it uses, from a policy's config."""
    rule = config.get("execution") or ("prefix" if config.get("temporal_ensemble_coeff") is None else "ensemble")
    used = {
        "prefix": ["n_action_steps"],
        "ensemble": ["temporal_ensemble_coeff"],
        "adaptive": ["n_action_steps", "n_action_steps_moving", "gripper_motion", "gripper_indices"],
        **{name: [] for name in (*SEQUENCES, *CHOOSERS)},
    }
    used["adaptive"] += ["gripper_between"] * bool(config.get("gripper_between"))
    return {"rule": rule, **{name: {"n_action_steps": 1, **config}[name] for name in used[rule]}}


class ChunkQueue:
    """Each world has its own place in its own chunk, so no episode depends on the others in its batch.

    Attributes:
        left: How many more actions each world can take before it needs a new chunk.
    """

    def __init__(self, execution: Mapping[str, Any], worlds: int, chunk_size: int, actions: int) -> None:
        self._execution = execution
        self._chunks = np.zeros((worlds, chunk_size, actions), np.float32)
        self._next = np.zeros(worlds, int)
        self.left = np.zeros(worlds, int)
        self._weights, self._votes = np.zeros((2, chunk_size, 1))

    def push(self, due: np.ndarray, chunks: np.ndarray) -> None:
        """New chunks for the worlds in the mask `due`."""
        execution = self._execution
        self._next[due], self.left[due] = 0, execution.get("n_action_steps", 1)
        if execution["rule"] == "ensemble":
            chunks = self._averaged(chunks)
        self._chunks[due] = chunks
        if execution["rule"] == "adaptive":
            grippers = self._chunks[:, : execution["n_action_steps"], list(execution["gripper_indices"])]
            (low, high), first = execution.get("gripper_between", (0, 0)), grippers[:, 0]
            moving = (np.ptp(grippers, axis=1) > execution["gripper_motion"]) | (low < first) & (first < high)
            self.left[due & moving.any(axis=1)] = execution["n_action_steps_moving"]

    def _averaged(self, chunks: np.ndarray) -> np.ndarray:
        """ACT's temporal ensemble: the i-th chunk to cover a step has the weight exp(-coefficient * i)."""
        before, votes = (np.vstack([values[1:], [0]]) for values in (self._weights, self._votes))
        weight = np.exp(-self._execution["temporal_ensemble_coeff"] * votes)
        self._weights, self._votes = before + weight, votes + 1
        return (np.roll(self._chunks, -1, axis=1) * before + chunks * weight) / self._weights

    def pop(self) -> np.ndarray:
        action = self._chunks[np.arange(len(self._next)), self._next]
        self._next, self.left = self._next + 1, self.left - 1
        return action


def centre_crop(rows: int, columns: int, height: int, width: int) -> tuple[slice, slice]:
    """The largest centred part of a frame that has the aspect of `height` by `width`."""
    scale = min(rows / height, columns / width)
    kept_rows, kept_columns = round(height * scale), round(width * scale)
    top, left = (rows - kept_rows) // 2, (columns - kept_columns) // 2
    return slice(top, top + kept_rows), slice(left, left + kept_columns)


@cache
def _resampling(before: int, after: int) -> np.ndarray:
    """Antialiased bilinear resizing along one axis, as a matrix."""
    scale = before / after
    distance = np.abs(np.arange(before) + 0.5 - scale * (np.arange(after)[:, None] + 0.5))
    weights = np.maximum(0, 1 - distance / max(scale, 1))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def fit_frame(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """An RGB frame of any size, cropped and resized as in training: floats from 0 to 255."""
    part = frame[centre_crop(frame.shape[0], frame.shape[1], height, width)].astype(np.float32)
    if part.shape[:2] == (height, width):
        return part
    return _resampling(part.shape[1], width) @ np.tensordot(_resampling(len(part), height), part, 1)


class Policy:
    """Keeps the history and the action queue of one robot. `contract` says what each number means."""

    def __init__(self, folder: str | Path, threads: int = 1) -> None:
        import onnxruntime

        self.contract = json.loads((Path(folder) / "contract.json").read_bytes())
        model = (Path(folder) / MODEL).read_bytes()
        if hashlib.sha256(model).hexdigest() != self.contract["sha256"].get(MODEL):
            raise ValueError(f"{MODEL} is not the file that contract.json describes. Export or fetch it again.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.controller: Any = None
        if settings := self.contract["action"].get("controller"):
            self.controller = import_module(f"{__package__ or ''}.cartesian".lstrip(".")).Controller(settings)
        self._flat = self._session.get_inputs()[0].name == FLAT
        self.reset()

    def reset(self) -> None:
        policy = self.contract["policy"]
        self._history: deque[np.ndarray] = deque(maxlen=policy["state_history"])
        self._queue = ChunkQueue(policy["execution"], 1, policy["chunk_size"], *self.contract["action"]["shape"])
        self._control_step = 0

    @property
    def needs_images(self) -> bool:
        """Whether the next `act` runs the network. On other steps it reads only the state."""
        return not self._queue.left[0]

    def act(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The action, for the contract's vectors and its uint8 RGB frames, shaped (height, width, 3)."""
        terms = [term for term in self.contract["observations"] if self.needs_images or term["key"] == STATE]
        inputs = {term["key"]: self._input(term, observation) for term in terms}
        self._history.extend([inputs[STATE]] * (1 if self._history else self.contract["policy"]["state_history"]))
        if self.needs_images:
            inputs[STATE] = np.stack(self._history)
            if self._flat:
                inputs = {FLAT: inputs[terms[-1]["key"]][None]}
            self._queue.push(np.ones(1, bool), self._session.run(None, inputs)[0][None])
        return self._queue.pop()[0]

    def joint_targets(self, observation: Mapping[str, Any]) -> np.ndarray:
        """`act`, through the Cartesian controller: the joints and the gripper for each servo tick of this step.

        Raises an error, and gives no target, where the arm cannot follow.
        """
        if self.controller is None:
            raise ValueError("This policy's actions are not steps of the tool. Use `act`.")
        action, step = self.act(observation).astype(float)[None], self._control_step
        joint_rad = self._history[-1].astype(float)[None, : len(self.controller.chain.low_rad)]
        if not step:
            self.controller.reset(0, joint_rad[0])
        self._control_step += 1
        targets = self.controller.targets([0], joint_rad, action, step)[:, 0]
        if self.controller.lost[0]:
            raise RuntimeError("No joint angles reach the policy's next pose. Stop the arm, and reset the policy.")
        return targets

    @staticmethod
    def _input(term: dict[str, Any], observation: Mapping[str, Any]) -> np.ndarray:
        key = term["key"]
        if key not in observation:
            raise ValueError(f"The policy needs {key}, but was given: {', '.join(observation)}.")
        value = np.asarray(observation[key])
        if "network_size" in term:
            if value.dtype != np.uint8 or value.shape[2:] != (3,):
                raise ValueError(f"{key} must be uint8 RGB (height, width, 3), not {value.dtype} {value.shape}.")
            return fit_frame(value, *term["network_size"])
        if list(value.shape) != term["shape"] or not np.isfinite(value).all():
            raise ValueError(f"{key} must be {term['shape'][0]} finite values ({term['names']}), not {value}.")
        return value.astype(np.float32)


def replay_reference(folder: Path) -> dict[str, float]:
    """The largest difference from PyTorch's actions as a part of their range, and the inference time in ms."""
    policy, stored = Policy(folder), dict(np.load(folder / REFERENCE))
    actions, seconds = [], []
    for step, first in enumerate(stored["first"]):
        if first:
            policy.reset()
        observation = {term["key"]: stored[term["key"]][step] for term in policy.contract["observations"]}
        infers, began = policy.needs_images, time.perf_counter()
        actions.append(policy.act(observation))
        seconds += [time.perf_counter() - began] if infers else []
    p50, p99 = 1000 * np.percentile(seconds[1:], [50, 99])  # The first one allocates.
    error = (np.abs(actions - stored["action"]) / stored["action_range"]).max()
    return {"error": float(error), "p50_ms": float(p50), "p99_ms": float(p99)}


if __name__ == "__main__":
    figures = replay_reference(Path(__file__).parent)
    print(json.dumps(figures))
    sys.exit(0 if figures["error"] <= TOLERANCE else "The actions differ from the reference. Do not use this export.")
