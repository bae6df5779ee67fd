"""Generalised advantage estimation (Schulman et al., 2016)."""

import torch
from torch import Tensor


def advantages(
    reward: Tensor, value: Tensor, next_value: Tensor, failed: Tensor, ended: Tensor, gamma: float, gae_lambda: float
) -> Tensor:
    """Everything is shaped (steps, worlds).

    Args:
        next_value: The value of the state that each step led to, before any restart.
        failed: Where an episode ended with nothing more to come. Other ends, such as time-outs, are bootstrapped.
        ended: Where an episode ended in any way, so that the next row belongs to another.
    """
    surprise = reward + gamma * next_value * ~failed - value
    result, later = torch.empty_like(surprise), torch.zeros_like(surprise[0])
    for step in reversed(range(len(surprise))):
        result[step] = later = surprise[step] + gamma * gae_lambda * later * ~ended[step]
    return result
