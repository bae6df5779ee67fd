"""A policy as ONNX, with the runtime that runs it and reference actions to check it against."""

import logging
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lerobot_bottle import cartesian, contract, runtime
from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import atomic_folder, sha256, write_json
from lerobot_bottle.policies.actor import LoadedPolicy, PolicyActor
from lerobot_bottle.policies.player import trained
from lerobot_bottle.rollout import rollout
from lerobot_bottle.sim.tool import controller_settings
from lerobot_bottle.tasks import TaskOptions

_REFERENCE_SEEDS = (0, 1)
_ON_CPU = {"device": "cpu"}

type Step = dict[str, Any]


class Graph(torch.nn.Module):
    """From one robot's raw observations to a chunk of absolute actions, through the policy's own processors."""

    def __init__(self, loaded: LoadedPolicy) -> None:
        super().__init__()
        self.policy, self._pre, self._post = loaded.policy, loaded.pre, loaded.post
        self._history = loaded.contract["policy"]["state_history"]
        self.shapes = {
            term["key"]: [*term["network_size"], 3] if "network_size" in term else term["shape"]
            for term in loaded.contract["observations"]
        }
        self.shapes[runtime.STATE] = [self._history, *self.shapes[runtime.STATE]]

    def forward(self, *inputs: Tensor) -> Tensor:
        batch = {
            key: (value.permute(2, 0, 1) / 255 if value.ndim == 3 else value)[None]
            for key, value in zip(self.shapes, inputs, strict=True)
        }
        if self._history == 1:
            batch[runtime.STATE] = batch[runtime.STATE][:, 0]
        return self._post(self.policy.predict_action_chunk(self._pre(batch)))[0]


class FlatGraph(torch.nn.Module):
    """For a policy whose environment state begins with its state: from a batch of those, `obs`, to its actions."""

    def __init__(self, loaded: LoadedPolicy, state_over: float) -> None:
        super().__init__()
        self.policy, self._state_over = loaded.policy, state_over
        self.sizes = contract.vector_sizes(loaded.contract)

    def forward(self, obs: Tensor) -> Tensor:
        state = obs[:, : self.sizes[runtime.STATE]] * self._state_over
        return self.policy.select_action({runtime.STATE: state, contract.ENVIRONMENT_STATE: obs})


def export(folder: Path, target: Path) -> dict[str, float]:
    """The folder `target` appears only if it reproduces PyTorch's actions. Returns the figures of that check."""
    agreed = stored.verify(folder)
    if agreed["policy"]["execution"]["rule"] in (*runtime.SEQUENCES, *runtime.CHOOSERS[1:]):
        raise UserError("This policy runs a script between its parts, which ONNX cannot hold. Export a stage's run.")
    with atomic_folder(target) as partial:
        _write_graph(LoadedPolicy(folder, _ON_CPU), partial / runtime.MODEL)
        hashes = {**agreed["sha256"], runtime.MODEL: sha256(partial / runtime.MODEL)}
        shutil.copyfile(runtime.__file__, partial / "runtime.py")
        if bounds := agreed["action"].get("controller"):
            robot = TaskOptions.from_dict({"type": agreed["fingerprint"]["task"]}).info.robot
            agreed["action"]["controller"] = controller_settings(robot, bounds)
            shutil.copyfile(cartesian.__file__, partial / "cartesian.py")
        write_json(partial / contract.FILE, agreed | {"sha256": hashes})
        _write_reference(folder, partial / runtime.REFERENCE)
        figures = runtime.replay_reference(partial)
        if not figures["error"] <= runtime.TOLERANCE:
            raise UserError(f"The export is {figures['error']:.2g} of an action's range off PyTorch, and was dropped.")
    return figures


def _write_graph(loaded: LoadedPolicy, path: Path) -> None:
    graph: Graph | FlatGraph
    state_over = loaded.contract["observations"][-1].get("begins_with_state_over")
    if state_over and loaded.contract["policy"]["type"] == "ppo":
        graph, names, output = FlatGraph(loaded, state_over), [runtime.FLAT], "act"
        shapes, free = [[2, graph.sizes[contract.ENVIRONMENT_STATE]]], [{0: "batch"}]
    else:
        graph, output, free = Graph(loaded), "actions", None
        names, shapes = list(graph.shapes), list(graph.shapes.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # They are about the exporter's own insides.
        inputs = tuple(map(torch.zeros, shapes))
        program = torch.onnx.export(
            graph.eval(), inputs, input_names=names, output_names=[output], dynamic_shapes=free, verbose=False
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.save(path, external_data=False)


def _write_reference(folder: Path, path: Path) -> None:
    loaded = LoadedPolicy(folder, _ON_CPU)
    steps = _simulated_steps(folder, loaded) or _invented_steps(loaded)
    tracks: Any = {key: np.stack([step[key] for step in steps]) for key in steps[0]}
    limits = loaded.contract["action"]
    span = np.subtract(limits["high"], limits["low"]) if "low" in limits else np.ptp(tracks["action"], axis=0)
    np.savez_compressed(path, action_range=np.maximum(span, 1e-6), **tracks)


class _Recorder(PolicyActor):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.steps: list[Step] = []

    def act(self) -> np.ndarray:
        due, action = self._policy.due().any(), super().act()
        # Frames that the policy did not read are blank, and so take no room.
        seen = {key: value[0] * bool(due or value.ndim == 2) for key, value in self.observation.items()}
        self.steps.append({**seen, "action": action[0], "first": self._task.control_step[0] == 0})
        return action


def _simulated_steps(folder: Path, loaded: LoadedPolicy) -> list[Step]:
    """Whole episodes of the policy's own task, if it has one that fits."""
    try:
        name = (loaded.contract["fingerprint"] or {}).get("task")
        task = trained(folder, TaskOptions.from_dict({"type": name, "transfer": True})).env.make(1)
    except UserError:
        return []
    recorder = _Recorder(loaded, task, {})
    list(rollout(task, recorder, _REFERENCE_SEEDS))
    return recorder.steps


def _invented_steps(loaded: LoadedPolicy) -> list[Step]:
    """For a policy with no task: vectors spread as in its data, and frames of one colour each."""
    random, steps = np.random.default_rng(0), []
    length = 2 * loaded.contract["policy"]["chunk_size"] + 1
    for index in range(2 * length):
        if first := index % length == 0:
            loaded.reset()
        seen = {}
        for term in loaded.contract["observations"]:
            if "network_size" in term:
                seen[term["key"]] = np.tile(random.integers(256, size=3, dtype=np.uint8), (*term["network_size"], 1))
            else:
                mean, std = term["normalization"].get("mean", 0), term["normalization"].get("std", 1)
                seen[term["key"]] = random.normal(mean, std, term["shape"]).astype(np.float32)
        steps.append({**seen, "action": loaded.act({k: v[None] for k, v in seen.items()})[0], "first": first})
    return steps
