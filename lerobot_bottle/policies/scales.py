"""The scales that policies normalise by."""

import torch
from torch import Tensor

_CONSTANT_BELOW = 1e-3


def input_scale(std: Tensor) -> Tensor:
    """The standard deviation, or 1 for a value that never moved: it would otherwise blow up at its first tremor."""
    return torch.where(std < _CONSTANT_BELOW, 1.0, std)


def offset_scale(std: Tensor) -> Tensor:
    """The size of a typical offset from the present state, given the spread of absolute targets.

    One scale serves all joints, so that a degree of error costs the same in each, however little a joint travels.
    """
    return input_scale(std).mean().expand_as(std) / 2
