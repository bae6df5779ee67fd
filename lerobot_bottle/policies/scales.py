"""The means and scales that policies normalise by."""

from typing import Any

import torch
from lerobot.utils.constants import ACTION
from torch import Tensor, nn

from lerobot_bottle.data import ACTION_OFFSET

INPUT_BOUND = 10.0

_CONSTANT_BELOW = 1e-3
_CONSTANT_ACTION_BELOW = 1e-4  # Steps of the tool are a few thousandths of their unit.


def mean_and_scale(stats: dict[str, Any], key: str, relative_actions: bool) -> tuple[Tensor, Tensor]:
    """From a dataset's statistics. With `relative_actions`, the action's are those of offsets from the state."""
    mean, std = (torch.as_tensor(stats[key][name]).float() for name in ("mean", "std"))
    if key == ACTION and relative_actions:
        mean = torch.zeros_like(mean)
        # Offsets are smaller than the spread of the targets. Only our own datasets record by how much.
        std = torch.as_tensor(stats[ACTION_OFFSET]["std"]).float() if ACTION_OFFSET in stats else std / 2
        std = std.clamp(min=std.max().item() / 4)  # A joint that hardly moves is not thereby the most important.
    # A value that never moved would otherwise blow up at its first tremor.
    return mean.clone(), torch.where(std < (_CONSTANT_ACTION_BELOW if key == ACTION else _CONSTANT_BELOW), 1.0, std)


class Scaler(nn.Module):
    """Centres and scales one feature. Without statistics it waits for a checkpoint's."""

    mean: Tensor
    scale: Tensor

    def __init__(self, size: int, stats: dict[str, Any] | None, key: str, relative_actions: bool = False) -> None:
        super().__init__()
        mean, scale = mean_and_scale(stats, key, relative_actions) if stats else (torch.zeros(size), torch.ones(size))
        self.register_buffer("mean", mean)
        self.register_buffer("scale", scale)

    def forward(self, value: Tensor) -> Tensor:
        return (value - self.mean) / self.scale
