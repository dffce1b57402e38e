"""Turns any observation into a vector of features. Its shape decides the network."""

import math

import torch
from torch import Tensor, nn

from algos.parts.convolution import Conv2d, ScreenConv
from algos.parts.layers import Dense, Linear
from algos.parts.spec import Feature, Obs, entities_of, entity_size, parts_of, plain_parts
from algos.parts.streams import Streams

KERNEL = 3
NATURE_SIDE = 36
"""The smallest screen that the three convolutions of the Nature network fit."""


class Encoder(nn.Module):
    """`[S, …, size]` from an observation. Vectors pass as they are; a dict's parts are joined."""

    def __init__(
        self, features: Feature | dict[str, Feature], rng: Streams, gain: float | None = None
    ) -> None:
        super().__init__()
        parts = parts_of(features)
        self.entities = SetEncoder(entity_size(parts), rng, gain) if entity_size(parts) else None
        self.keys = list(plain_parts(parts))
        images = {key: image_encoder(parts[key], rng, gain) for key in parts if parts[key].is_image}
        self.parts = nn.ModuleList(images.get(key, nn.Identity()) for key in self.keys)
        self.size = sum(images[k].size if k in images else parts[k].shape[0] for k in self.keys)
        self.size += self.entities.size if self.entities else 0
        self._is_plain_vector = not images and not isinstance(features, dict)

    def forward(self, obs: Obs) -> Tensor:
        if self._is_plain_vector:
            return obs  # type: ignore[no-any-return]
        inputs = [obs[key] for key in self.keys] if isinstance(obs, dict) else [obs]
        encoded = [part(x) for part, x in zip(self.parts, inputs, strict=True)]
        encoded += [self.entities(obs)] if self.entities else []
        return encoded[0] if len(encoded) == 1 else torch.cat(encoded, dim=-1)


class SetEncoder(nn.Module):
    """One network on each entity, and max pooling over the set (Qi et al. 2017)."""

    size = 32

    def __init__(self, features: int, rng: Streams, gain: float | None = None) -> None:
        super().__init__()
        self.layers = Dense([features, self.size, self.size], ["relu"] * 2, [gain] * 2, rng)

    def forward(self, obs: Obs) -> Tensor:
        rows, mask = entities_of(obs)
        return (self.layers.forward(rows) * mask.unsqueeze(-1)).max(-2).values


class ScreenEncoder(nn.Module):
    """One 3×3 convolution, as in MinAtar's baselines."""

    def __init__(self, feature: Feature, rng: Streams, gain: float | None = None) -> None:
        super().__init__()
        channels, height, width = feature.shape
        kernel = min(KERNEL, height, width)
        self.convolution = ScreenConv(channels, kernel, rng, gain)
        self.size = self.convolution.bias.shape[1] * (height - kernel + 1) * (width - kernel + 1)
        self.scale = feature.scale

    def forward(self, image: Tensor) -> Tensor:
        x = image.reshape(len(image), -1, *image.shape[-3:])
        features: Tensor = self.convolution(x if self.scale == 1 else x * self.scale)
        return features.reshape(*image.shape[:-3], -1)


class PixelEncoder(nn.Module):
    """For an image so small that a filter would cover it whole: its pixels, as a vector."""

    def __init__(self, feature: Feature) -> None:
        super().__init__()
        self.feature, self.size = feature, flat_size(feature)

    def forward(self, image: Tensor) -> Tensor:
        return flattened(image, self.feature)


class NatureEncoder(nn.Module):
    """Three convolutions and a layer of 512, as in DQN's paper."""

    size = 512

    def __init__(self, feature: Feature, rng: Streams, gain: float | None = None) -> None:
        super().__init__()
        channels, height, width = feature.shape
        self.convolutions = nn.ModuleList()
        for filters, kernel, stride in [(32, 8, 4), (64, 4, 2), (64, 3, 1)]:
            self.convolutions.append(Conv2d(channels, filters, kernel, rng, stride, gain))
            channels = filters
            height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
        self.head = Linear(channels * height * width, self.size, rng, "relu", gain)
        self.scale = feature.scale

    def forward(self, image: Tensor) -> Tensor:
        x = image.reshape(len(image), -1, *image.shape[-3:]) * self.scale
        for convolution in self.convolutions:
            x = convolution(x).relu_()
        return self.head.forward(x.reshape(*image.shape[:-3], -1))


def flat_size(features: Feature | dict[str, Feature]) -> int:
    """How many numbers `flattened` gives."""
    return sum(math.prod(feature.shape) for feature in parts_of(features).values())


def flattened(obs: Obs, features: Feature | dict[str, Feature]) -> Tensor:
    """All of an observation as one vector, with images scaled to [0, 1]."""
    parts, described = parts_of(obs), parts_of(features).items()
    return torch.cat([f.scale * parts[key].flatten(-len(f.shape)) for key, f in described], dim=-1)


def image_encoder(
    feature: Feature, rng: Streams, gain: float | None
) -> PixelEncoder | ScreenEncoder | NatureEncoder:
    if max(feature.shape[1:]) <= KERNEL:
        return PixelEncoder(feature)
    is_large = min(feature.shape[1:]) >= NATURE_SIDE
    return (NatureEncoder if is_large else ScreenEncoder)(feature, rng, gain)
