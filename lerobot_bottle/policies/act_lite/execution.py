"""The rules that turn chunks into one action a step."""

import torch
from lerobot.policies.act.modeling_act import ACTTemporalEnsembler
from torch import Tensor

from lerobot_bottle.policies.act_lite.configuration_act_lite import ActLiteConfig


class ChunkQueue:
    """Each world has its own place in its own chunk, so no episode depends on the others in its batch."""

    def __init__(self, config: ActLiteConfig, worlds: int, device: torch.device) -> None:
        self._config = config
        self._chunks = torch.zeros(worlds, config.chunk_size, config.action_feature.shape[0], device=device)
        self._next = torch.zeros(worlds, dtype=torch.long, device=device)
        self.left = torch.zeros_like(self._next)
        self._ensembler = ACTTemporalEnsembler(config.temporal_ensemble_coeff, config.chunk_size)

    def push(self, due: Tensor, chunks: Tensor) -> None:
        """New chunks for the worlds in the mask `due`."""
        config = self._config
        self._chunks[due], self._next[due], self.left[due] = chunks, 0, config.n_action_steps
        if config.execution == "ensemble":
            self._chunks[:, 0], self.left[:] = self._ensembler.update(chunks), 1
        elif config.execution == "adaptive":
            grippers = self._chunks[:, : config.n_action_steps, list(config.gripper_indices)]
            moving = (grippers.amax(dim=1) - grippers.amin(dim=1) > config.gripper_motion).any(dim=1)
            self.left[due & moving] = config.n_action_steps_moving

    def pop(self) -> Tensor:
        action = self._chunks[torch.arange(len(self._next)), self._next]
        self._next, self.left = self._next + 1, self.left - 1
        return action
