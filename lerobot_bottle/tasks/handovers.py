"""States in which one stage of a task really ended, for the next to start from."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import atomic
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.tasks.task import Task

_FIELDS = ("qpos", "qvel")


def save(task: Task, arrived: np.ndarray, path: Path) -> None:
    if not arrived.any():
        raise UserError("A stage never reached its goal, so it hands nothing over. Give it more --steps.")
    with atomic(path) as new:
        save_file({name: task.batch.bind(name)[arrived] for name in _FIELDS}, new)


class Handovers:
    def __init__(self, path: str, task: Task) -> None:
        try:
            self._states = load_file(path)
            fits = all(self._states[name].shape[1:] == task.batch.bind(name).shape[1:] for name in _FIELDS)
        except (SafetensorError, KeyError):
            fits = False
        if not fits:
            raise UserError(f"{path} holds no handovers of this task. `run` writes such a file.")

    def drawn(self, seeds: np.ndarray) -> list[np.ndarray]:
        """A `qpos` and a `qvel` for each seed."""
        rows = (uniform(seeds, "handover")[:, 0] * len(self._states["qpos"])).astype(int)
        return [self._states[name][rows] for name in _FIELDS]
