"""Muon (Jordan et al., 2024) for a network's hidden matrices, and AdamW for the rest, as one LeRobot optimiser.

PyTorch's own Muon takes no convolutions, and always computes in bfloat16, which most laptops can only emulate.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from lerobot.optim.optimizers import AdamWConfig, OptimizerConfig
from torch import Tensor

NATIVE_BFLOAT16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
ORTHOGONAL = "orthogonal"
"""True in the parameter groups that Muon is for."""

_MOMENTUM = 0.9
_ADAM_RMS = 0.2  # An update is scaled to AdamW's usual size, so that both share a learning rate (Liu et al., 2025).
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


@OptimizerConfig.register_subclass("lerobot_bottle_muon")
@dataclass
class MuonConfig(AdamWConfig):
    def build(self, params: Any) -> torch.optim.Optimizer:
        settings = {name: getattr(self, name) for name in ("lr", "betas", "eps", "weight_decay", "fused")}
        return Muon(params, **settings)


def orthogonalized(matrices: Tensor) -> Tensor:
    """A batch of wide matrices, with all their singular values brought near 1."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x, (a, b, c) = x.bfloat16() if NATIVE_BFLOAT16 else x, _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if group.get(ORTHOGONAL) and not getattr(self, "found_inf", False):  # As a gradient scaler sets it.
                self._step_matrices(group)
        return super().step(closure)

    def _step_matrices(self, group: dict[str, Any]) -> None:
        """This takes their gradients away, so that AdamW passes over them."""
        by_shape = defaultdict(list)
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            state = self.state[weight] = self.state[weight] or {
                "step": torch.zeros(()),
                "mean": torch.zeros_like(weight),
            }
            ahead = weight.grad.lerp(state["mean"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            tall, weight.grad = len(ahead) > ahead.shape[1], None
            by_shape[tuple(sorted(ahead.shape))].append((weight, tall, ahead.T if tall else ahead))
        for (_, columns), alike in by_shape.items():
            weights, talls, matrices = zip(*alike, strict=True)
            for weight, tall, update in zip(weights, talls, orthogonalized(torch.stack(matrices)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    (update.T if tall else update).reshape_as(weight), alpha=group["lr"] * _ADAM_RMS * columns**0.5
                )
