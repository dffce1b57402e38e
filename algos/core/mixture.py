"""Mixtures of K Gaussians in D dimensions: `logits` `[…, K]` and `means` `[…, K, D]`.

A draw is differentiable in the component that it came from, and not in the logits. A mixture has
no entropy in closed form: the mean of −log p over draws estimates it.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from algos.core import categorical, gaussian, multivariate
from algos.core.categorical import pick_row
from algos.core.noise import Rng


class Posterior(NamedTuple):
    """A mixture, by its covariances."""

    log_weights: Tensor
    """`[…, K]`."""
    means: Tensor
    """`[…, K, D]`."""
    covariances: Tensor
    """`[…, K, D, D]`."""


class Encoding(NamedTuple):
    label: Tensor
    """y, one-hot `[…, K]`, with a straight-through gradient."""
    latent: Tensor
    """z `[…, D]`."""
    log_prob: Tensor
    """log q(y|x) + log q(z|y, x): `[…]`."""


def sample(logits: Tensor, means: Tensor, log_stds: Tensor, rng: Rng) -> Tensor:
    """A draw `[…, D]` from diagonal components, whose `log_stds` broadcast against `means`."""
    choice = _component(logits, means, rng)
    means, log_stds = torch.broadcast_tensors(means, log_stds)
    return gaussian.sample(pick_row(means, choice), pick_row(log_stds, choice), rng)


def log_prob(value: Tensor, logits: Tensor, means: Tensor, log_stds: Tensor) -> Tensor:
    """log Σₖ wₖ·N(x; mₖ, σₖ²): `[…]`."""
    return _mixed(logits, gaussian.log_prob(value.unsqueeze(-2), means, log_stds))


def full_sample(logits: Tensor, means: Tensor, scales: Tensor, rng: Rng) -> Tensor:
    """A draw `[…, D]` from components with lower-triangular `scales` `[…, K, D, D]`."""
    choice = _component(logits, means, rng)
    scale = pick_row(scales.flatten(-2), choice).unflatten(-1, scales.shape[-2:])
    return multivariate.sample(pick_row(means, choice), scale, rng)


def full_log_prob(value: Tensor, logits: Tensor, means: Tensor, scales: Tensor) -> Tensor:
    """log Σₖ wₖ·N(x; mₖ, Lₖ·Lₖᵀ): `[…]`."""
    return _mixed(logits, multivariate.log_prob(value.unsqueeze(-2), means, scales))


def squashed_sample(
    logits: Tensor, means: Tensor, log_stds: Tensor, rng: Rng
) -> tuple[Tensor, Tensor]:
    """The tanh `[…, D]` of a draw from diagonal components, and its log-density `[…]`."""
    pre_tanh = sample(logits, means, log_stds, rng)
    return pre_tanh.tanh(), squashed_log_prob(pre_tanh, logits, means, log_stds)


def squashed_log_prob(pre_tanh: Tensor, logits: Tensor, means: Tensor, log_stds: Tensor) -> Tensor:
    """The log-density of tanh(u), from u `[…, D]`: `[…]`."""
    return _mixed(logits, gaussian.squashed_log_prob(pre_tanh.unsqueeze(-2), means, log_stds))


def posterior(
    value: Tensor, logits: Tensor, means: Tensor, *, covariances: Tensor, noise_covariance: Tensor
) -> Posterior:
    """What a draw from the mixture was, given x `[…, D]`: that draw plus noise N(0, S).

    With `covariances` Vₖ `[…, K, D, D]`, S `[…, D, D]` and Tₖ = Vₖ + S, the weights are in
    proportion to wₖ·N(x; mₖ, Tₖ), the means are mₖ + Vₖ·Tₖ⁻¹·(x − mₖ), and the covariances
    Vₖ − Vₖ·Tₖ⁻¹·Vₖ (Bovy et al. 2011).
    """
    value, noise = value.unsqueeze(-2), noise_covariance.unsqueeze(-3)
    scale = torch.linalg.cholesky_ex(covariances + noise).L  # `cholesky` would sync with a GPU.
    half = solve_triangular(scale, covariances, upper=False)
    gain = solve_triangular(scale.mT, half, upper=True).mT
    evidence = multivariate.log_prob(value, means, scale)
    # Equal to V − V·T⁻¹·V, which cancels where the noise is small.
    remaining = gain @ noise
    return Posterior(
        (logits + evidence).log_softmax(-1),
        means + (gain * (value - means).unsqueeze(-2)).sum(-1),
        (0.5 * (remaining + remaining.mT)).expand(*evidence.shape, -1, -1),
    )


def encode(
    classify: Callable[[Tensor], Tensor],
    embed: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    x: Tensor,
    rng: Rng,
    temperature: float = 1.0,
) -> Encoding:
    """Draw y ~ q(y|x), and then z ~ q(z|y, x).

    `classify(x)` gives logits `[…, K]`, and `embed(x, y)` a mean and a log-std `[…, D]`.
    """
    logits = classify(x)
    label = categorical.straight_through(logits, rng, temperature=temperature)
    mean, log_std = embed(x, label)
    latent = gaussian.sample(mean, log_std, rng)
    label_log_prob = categorical.pick(categorical.log_softmax(logits), label.argmax(-1))
    return Encoding(label, latent, label_log_prob + gaussian.log_prob(latent, mean, log_std))


def _component(logits: Tensor, means: Tensor, rng: Rng) -> Tensor:
    """A choice for each row, also where the rows share their logits."""
    return categorical.sample(torch.broadcast_tensors(logits, means[..., 0])[0], rng)


def _mixed(logits: Tensor, log_densities: Tensor) -> Tensor:
    return (categorical.log_softmax(logits) + log_densities).logsumexp(-1)
