"""The network of `act_lite`, on normalised numbers."""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import cycle, pairwise

import torch
from torch import Tensor, nn

from lerobot_bottle.data import PATCH
from lerobot_bottle.policies.act_lite.configuration_act_lite import ActLiteConfig
from lerobot_bottle.policies.act_lite.finder import SIGHTING_SIZE, Finder
from lerobot_bottle.policies.muon import NATIVE_BFLOAT16

_DARK = 0.06  # Darker values are mostly noise.


class SmallCnn(nn.Module):
    """A quarter of the image's side after the first layer, and half again after each other."""

    def __init__(self, channels: tuple[int, ...], logarithmic: bool) -> None:
        """On a `logarithmic` scale, shading and texture add alike to each channel, and a speck of another hue shows."""
        super().__init__()
        self._logarithmic = logarithmic
        # A strided convolution written as a matrix product, which on a CPU takes half the time.
        self.stem = nn.Linear(3 * PATCH**2, channels[0], bias=False)
        self.layers = nn.Sequential(nn.BatchNorm2d(channels[0]), nn.ReLU(inplace=True))
        for before, after in pairwise(channels):
            self.layers.extend([nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)])

    def forward(self, image: Tensor) -> list[Tensor]:
        """Each layer's features."""
        patches = image.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).permute(0, 2, 3, 1, 4, 5).flatten(3)
        if self._logarithmic:
            patches.add_(_DARK).log_()
        # Without its mean colour, an image shows contrast, which means the same on every table.
        contrast = patches.sub_(patches.mean(dim=(1, 2), keepdim=True))
        features, maps = self.stem(contrast).permute(0, 3, 1, 2), []
        for layer in self.layers:
            features = layer(features)
            maps += [features] * isinstance(layer, nn.ReLU)
        return maps


class Resnet18(nn.Module):
    def __init__(self) -> None:
        from torchvision.models import resnet18
        from torchvision.ops import FrozenBatchNorm2d

        super().__init__()
        self.layers = nn.Sequential(OrderedDict(list(resnet18(norm_layer=FrozenBatchNorm2d).named_children())[:-2]))

    def forward(self, image: Tensor) -> list[Tensor]:
        imagenet_mean, imagenet_std = image.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        return [self.layers((image - imagenet_mean) / imagenet_std)]


def _positions(count: int, width: int) -> nn.Parameter:
    return nn.Parameter(0.3 * torch.randn(count, width))


def _layer[Layer: nn.Module](kind: type[Layer], config: ActLiteConfig) -> Layer:
    sizes = (config.dim_model, config.n_heads, config.dim_feedforward)
    return kind(*sizes, dropout=config.dropout, batch_first=True, norm_first=True)


class StyleEncoder(nn.Module):
    """The CVAE's encoder: the style of a demonstrated chunk, as a mean and a log variance."""

    def __init__(self, config: ActLiteConfig) -> None:
        super().__init__()
        self.embed = nn.Linear(config.action_feature.shape[0], config.dim_model)
        self.positions = _positions(1 + config.chunk_size, config.dim_model)
        self.layer = _layer(nn.TransformerEncoderLayer, config)
        self.head = nn.Linear(config.dim_model, 2 * config.latent_dim)

    def forward(self, context: Tensor, actions: Tensor, is_pad: Tensor) -> tuple[Tensor, ...]:
        tokens = torch.cat([context[:, None], self.embed(actions)], dim=1) + self.positions
        summary = self.layer(tokens, src_key_padding_mask=nn.functional.pad(is_pad, (1, 0)))[:, 0]
        return self.head(summary).chunk(2, dim=-1)


class ActLiteNetwork(nn.Module):
    """Queries that start from the robot's state attend to image tokens, and each decodes a few actions."""

    def __init__(self, config: ActLiteConfig, state_size: int) -> None:
        super().__init__()
        width, cameras = config.dim_model, len(config.image_features)
        self.chunk_size, self.latent_dim = config.chunk_size, config.latent_dim
        state_size += SIGHTING_SIZE * cameras * config.finder
        hidden = [nn.Linear(*sizes) for sizes in pairwise([state_size, *config.state_layers, width])]
        self.state = nn.Sequential(*(part for layer in hidden for part in (layer, nn.ReLU())), nn.Linear(width, width))
        self.backbones, self.finders = nn.ModuleList(), nn.ModuleList()
        if cameras:
            small = (
                SmallCnn(config.cnn_channels, config.finder) for _ in range(1 if config.shared_backbone else cameras)
            )
            self.backbones.extend([Resnet18()] if config.backbone == "resnet18" else small)
            self.finders.extend(Finder(config.cnn_channels) for _ in range(len(self.backbones) * config.finder))
            with torch.no_grad():
                features = self.backbones[0].eval()(torch.zeros(1, 3, config.image_height, config.image_width))[-1]
            self.backbones.train()
            channels, cells = features.flatten(2).shape[1:]
            self.project = nn.Linear(channels, width)
            self.image_positions = _positions(cameras * cells, width)
            # Attention is slow to learn where things are, which a linear map of all tokens has from the start.
            self.layout = nn.Sequential(nn.Flatten(), nn.Linear(cameras * cells * width, width))
        self.encoder = nn.Sequential(
            *(_layer(nn.TransformerEncoderLayer, config) for _ in range(config.n_encoder_layers))
        )
        self.decoder = nn.ModuleList(_layer(nn.TransformerDecoderLayer, config) for _ in range(config.n_decoder_layers))
        self.queries = _positions(-(-config.chunk_size // config.actions_per_query), width)
        self.action_size = config.action_feature.shape[0]
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, config.actions_per_query * self.action_size))
        self.style = StyleEncoder(config) if config.use_vae else None
        self.sampler: torch.Generator | None = None  # Set it to draw each chunk's style from the prior.
        if config.use_vae:
            self.embed_style = nn.Linear(config.latent_dim, width, bias=False)

    def _features(self, images: list[Tensor]) -> list[Sequence[Tensor]]:
        """Each camera's, by layer."""
        if len(self.backbones) == len(images):
            return [backbone(image) for backbone, image in zip(self.backbones, images, strict=True)]
        # As one batch. Otherwise batch norm would train on each camera's statistics, and then run on their mean.
        return list(zip(*(layer.chunk(len(images)) for layer in self.backbones[0](torch.cat(images))), strict=True))

    def _look(self, images: list[Tensor], marks: list[Tensor | None]) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        """The images' tokens, their layout, the finder's sightings and its loss."""
        halved = self.training and images[0].is_cpu and NATIVE_BFLOAT16  # It saves a third of the time.
        with torch.autocast("cpu", torch.bfloat16) if halved else nullcontext():
            maps = self._features(images)
            tokens = self.project(torch.cat([own[-1].flatten(2).mT for own in maps], dim=1))
            found = [finder(own, marked) for finder, own, marked in zip(cycle(self.finders), maps, marks)]
            loss = sum((loss for _, loss in found), images[0].new_zeros(())) / len(images)
            return tokens, self.layout(tokens), [sighting for sighting, _ in found], loss

    def forward(
        self,
        state: Tensor,
        images: list[Tensor],
        demonstrated: tuple[Tensor, Tensor] | None = None,
        marks: list[Tensor | None] | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The chunk, shaped (batch, chunk, actions), the CVAE's KL term, and the finder's loss.

        In training, `demonstrated` is the true chunk with its padding mask, and `marks` where the object is in each
        image. Without the chunk, the style is the prior's mean.
        """
        kl = missed = state.new_zeros(())
        if images:
            tokens, layout, sightings, missed = self._look(images, marks or [None] * len(images))
            state = torch.cat([state, *sightings], dim=1)
        context = self.state(state)
        if self.style is not None and demonstrated is not None:
            mean, log_variance = self.style(context, *demonstrated)
            context = context + self.embed_style(mean + (log_variance / 2).exp() * torch.randn_like(mean))
            kl = 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=-1).mean()
        elif self.sampler is not None:
            style = torch.randn(len(state), self.latent_dim, generator=self.sampler)
            context = context + self.embed_style(style.to(context))
        memory = context[:, None]
        if images:
            memory = torch.cat([memory, tokens + self.image_positions], dim=1)
            context = context + layout / 4
        memory, queries = self.encoder(memory), context[:, None] + self.queries
        for layer in self.decoder:
            queries = layer(queries, memory)
        return self.head(queries).reshape(len(state), -1, self.action_size)[:, : self.chunk_size], kl, missed
