"""The part of `act_lite` that finds the task's object in each frame, for objects that are only a few pixels wide."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SIGHTING_SIZE = 6


class Finder(nn.Module):
    """Scores each patch of the first feature map, with the coarser maps as context, and "not in view" beside them."""

    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(width, 4**level) for level, width in enumerate(channels[:3]))
        self.absent = nn.Parameter(torch.zeros(1))

    def forward(self, maps: Sequence[Tensor], shares: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each frame's sighting, and the loss against `shares`, the object's pixels in each patch, if they are known.

        A sighting says whether the object is in view, where, how it lies and how large it looks.
        """
        rows, columns = maps[0].shape[2:]
        scores: Tensor = sum(
            F.pixel_shuffle(head(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), 2**level)[:, 0, :rows, :columns]
            for level, (head, features) in enumerate(zip(self.heads, maps, strict=False))
        )
        with torch.autocast(self.absent.device.type, enabled=False):
            logits = 2 * torch.cat([scores.flatten(1).float(), self.absent.expand(len(maps[0]), 1)], dim=1)
            if shares is None or shares.shape[1:] != (rows, columns):
                return _sighting(logits.softmax(dim=1), rows, columns), logits.new_zeros(())
            truth = F.pad(shares.flatten(1).float(), (0, 1), value=1e-3)
            loss = F.kl_div(logits.log_softmax(dim=1), truth / truth.sum(dim=1, keepdim=True), reduction="batchmean")
            return _sighting(logits.detach().softmax(dim=1), rows, columns), loss


def _sighting(belief: Tensor, rows: int, columns: int) -> Tensor:
    """From the moments of where it is believed to be, in about half-heights of the frame."""
    down, across = ((torch.arange(side, device=belief.device) - (side - 1) / 2) * 2 / rows for side in (rows, columns))
    y, x = torch.cartesian_prod(down, across).T
    seen = 1 - belief[:, -1]
    x, y, xx, yy, xy = (belief[:, :-1] @ torch.stack([x, y, x * x, y * y, x * y], dim=1)).T / (seen + 1e-4)
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    spread = (xx + yy).clamp(min=0) + 2e-3
    return seen[:, None] * torch.stack(
        [seen, 3 * x, 3 * y, 2 * (xx - yy) / spread, 4 * xy / spread, 6 * spread.sqrt()], 1
    )
