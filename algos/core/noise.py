"""Raw noise from an explicit RNG. Nothing in the core uses torch's global RNG."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import torch
from torch import Tensor


class NoiseSource(Protocol):
    """Anything that draws tensors of a given shape, such as a cohort's `Streams`."""

    def uniform(self, shape: Sequence[int]) -> Tensor: ...
    def normal(self, shape: Sequence[int]) -> Tensor: ...


Rng: TypeAlias = torch.Generator | NoiseSource


def uniform(shape: Sequence[int], rng: Rng) -> Tensor:
    """Uniform on [0, 1), in float32."""
    if isinstance(rng, torch.Generator):
        return torch.rand(shape, generator=rng, device=rng.device, dtype=torch.float32)
    return rng.uniform(shape)


def normal(shape: Sequence[int], rng: Rng) -> Tensor:
    """Standard normal, in float32."""
    if isinstance(rng, torch.Generator):
        return torch.randn(shape, generator=rng, device=rng.device, dtype=torch.float32)
    return rng.normal(shape)


def gumbel(shape: Sequence[int], rng: Rng) -> Tensor:
    """Standard Gumbel, −log(−log u), in float32 and always finite."""
    if in_bulk := getattr(rng, "gumbel", None):
        return in_bulk(shape)  # type: ignore[no-any-return]
    return uniform(shape, rng).clamp(min=1e-20).log_().neg_().log_().neg_()


def integers(high: int | Tensor, shape: Sequence[int], rng: Rng) -> Tensor:
    """Uniform on 0 to `high` − 1, for a small `high`: it is cut from 24 random bits."""
    return (uniform(shape, rng) * high).long()
