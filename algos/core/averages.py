"""Running moments of batches `[…, N]`, as pure updates: each returns a new `Average`.

Start from None. Moments are centred and in float64, since E[x²] − E[x]² cancels in float32.
"""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor


class Average(NamedTuple):
    """The tensors are `[…]`, and constants to the gradient."""

    mean: Tensor
    variance: Tensor
    minimum: Tensor
    """Of the latest batch, as is `maximum`."""
    maximum: Tensor
    samples: int
    batches: int


def summarize(values: Tensor) -> Average:
    """The moments of one batch."""
    values = values.detach().double()
    variance, mean = torch.var_mean(values, dim=-1, correction=0)
    return Average(mean, variance, *values.aminmax(dim=-1), samples=values.shape[-1], batches=1)


def cumulative(average: Average | None, values: Tensor) -> Average:
    """Every sample so far counts the same."""
    return summarize(values) if average is None else _pooled(average, summarize(values))


def window(
    recent: tuple[Average, ...], values: Tensor, size: int
) -> tuple[Average, tuple[Average, ...]]:
    """The moments of the last `size` batches, and the `recent` to pass next time. Start from ()."""
    if size < 1:
        raise ValueError(f"a window holds at least one batch: got {size}")
    recent = (*recent, summarize(values))[-size:]
    return reduce(_pooled, recent), recent


def exponential(average: Average | None, values: Tensor, decay: float) -> Average:
    """A batch k updates old has weight βᵏ. As in Adam, the start leaves no bias towards 0."""
    if not 0 <= decay < 1:
        raise ValueError(f"a decay lies in [0, 1): got {decay}")
    if average is None:
        return summarize(values)
    return _blended(average, summarize(values), (1 - decay) / (1 - decay ** (average.batches + 1)))


def adaptive(average: Average | None, values: Tensor, speed: float = 8.0) -> Average:
    """After n batches the next has weight s/(s + n): high at first, and then falling."""
    if average is None:
        return summarize(values)
    return _blended(average, summarize(values), speed / (speed + average.batches))


def normalize(
    values: Tensor,
    average: Average,
    *,
    centre: bool = True,
    clip: float | None = None,
    eps: float = 1e-8,
) -> Tensor:
    """(x − m)/√(var + ε) within ±`clip`: `[…, N]`. Without `centre`, x/√(E[x²] + ε)."""
    mean, variance = average.mean.unsqueeze(-1), average.variance.unsqueeze(-1)
    top, square = (values - mean, variance) if centre else (values, variance + mean.square())
    scaled = (top * (square + eps).rsqrt()).to(torch.result_type(values, 1.0))
    return scaled if clip is None else scaled.clamp(-clip, clip)


def _pooled(old: Average, new: Average) -> Average:
    return _blended(old, new, new.samples / (old.samples + new.samples))


def _blended(old: Average, new: Average, rate: float) -> Average:
    """The moments of a mixture in which `new` has the weight `rate`."""
    shift = new.mean - old.mean
    return new._replace(
        mean=old.mean + rate * shift,
        variance=old.variance.lerp(new.variance, rate) + rate * (1 - rate) * shift.square(),
        samples=old.samples + new.samples,
        batches=old.batches + new.batches,
    )
