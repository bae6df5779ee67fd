"""Image handling that policies share. Images are floats from 0 to 1, shaped (batch, 3, height, width)."""

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from lerobot_bottle.data import PATCH
from lerobot_bottle.errors import UserError
from lerobot_bottle.runtime import centre_crop

RESNET18_REPO = "timm/resnet18.tv_in1k"


def fit_image(image: Tensor, height: int, width: int) -> Tensor:
    """Apply the contract's `CROP_RULE`, which distorts nothing."""
    rows, columns = image.shape[-2:]
    if (rows, columns) == (height, width):
        return image
    part = image[..., *centre_crop(rows, columns, height, width)]
    return F.interpolate(part, (height, width), mode="bilinear", antialias=True)


def augment(image: Tensor, color: float, shift_px: float) -> Tensor:
    count = len(image)
    if shift_px:
        transform = torch.eye(2, 3, device=image.device).repeat(count, 1, 1)
        transform[:, :, 2].uniform_(-2 * shift_px, 2 * shift_px).div_(image.new_tensor(image.shape[:1:-1]))
        grid = F.affine_grid(transform, list(image.shape), align_corners=False)
        image = F.grid_sample(image, grid, padding_mode="border", align_corners=False)
    if color:
        image = (image * image.new_empty(count, 3, 1, 1).uniform_(1 - color, 1 + color)).clamp_(max=1)
    return image


def jolt(image: Tensor, marks: Tensor | None, chance: float) -> tuple[Tensor, Tensor | None]:
    """Now and then, move a whole batch by one patch, and its marks with it."""
    patches = (torch.multinomial(torch.tensor([chance / 2, 1 - chance, chance / 2]), 2, replacement=True) - 1).tolist()
    if not any(patches):
        return image, marks
    return image.roll([PATCH * n for n in patches], (2, 3)), None if marks is None else marks.roll(patches, (1, 2))


def load_imagenet_weights(resnet18: torch.nn.Module) -> None:
    """Give a ResNet18, with or without its last layers, torchvision's weights, as safetensors from the Hub."""
    try:
        weights = load_file(hf_hub_download(RESNET18_REPO, "model.safetensors"))
    except OSError as error:
        raise UserError(
            f"The pretrained ResNet18 ({RESNET18_REPO}) could not be downloaded: {error}. "
            "Connect to the internet once, or train --policy.type=act_lite with its own small network."
        ) from error
    resnet18.load_state_dict({name: weights[name] for name in resnet18.state_dict()})
