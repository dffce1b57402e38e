"""The diagonal Gaussian over the last axis. `log_std` broadcasts against `mean`."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from algos.core import noise
from algos.core.noise import Rng

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


def sample(mean: Tensor, log_std: Tensor, rng: Rng) -> Tensor:
    """μ + σ·ε `[…, D]`, differentiable in both."""
    return mean + log_std.exp() * noise.normal(mean.shape, rng)


def log_prob(value: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """The log-density, summed over dimensions: `[…]`."""
    z = (value - mean) * (-log_std).exp()
    return -(0.5 * z.square() + log_std + HALF_LOG_2PI).sum(-1)


def entropy(log_std: Tensor) -> Tensor:
    """Σ (log σ + ½·log 2πe): `[…]`."""
    return (log_std + (0.5 + HALF_LOG_2PI)).sum(-1)


def kl(mean_p: Tensor, log_std_p: Tensor, mean_q: Tensor, log_std_q: Tensor) -> Tensor:
    """KL(p ‖ q), summed over dimensions: `[…]`."""
    log_ratio = log_std_p - log_std_q
    z = (mean_p - mean_q) * (-log_std_q).exp()
    return (0.5 * ((2 * log_ratio).exp() + z.square() - 1) - log_ratio).sum(-1)


def squashed_sample(mean: Tensor, log_std: Tensor, rng: Rng) -> tuple[Tensor, Tensor]:
    """SAC's action tanh(μ + σ·ε) `[…, D]` and its log-density `[…]`, both differentiable."""
    eps = noise.normal(mean.shape, rng).to(torch.promote_types(mean.dtype, torch.float32))
    pre_tanh = torch.addcmul(mean, log_std.exp(), eps)
    # From ε itself: (u − μ)/σ loses every digit once σ is far below μ.
    costs = (log_std + HALF_LOG_2PI).add(eps.square(), alpha=0.5)
    costs = costs.add(_log_sech(pre_tanh), alpha=2)
    return pre_tanh.tanh(), -costs.sum(-1)


def squashed_log_prob(pre_tanh: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """The log-density of tanh(u), log N(u) − Σ log(1 − tanh²u), from u: `[…]`."""
    return log_prob(pre_tanh, mean, log_std) - 2 * _log_sech(pre_tanh).sum(-1)


def ornstein_uhlenbeck(state: Tensor, rng: Rng, theta: float, sigma: float) -> Tensor:
    """One step of noise that is correlated in time, x′ = x − θ·x + σ·ε: `[…, D]`."""
    return (1 - theta) * state + sigma * noise.normal(state.shape, rng)


def smoothed_action(action: Tensor, rng: Rng, sigma: float, clip: float) -> Tensor:
    """TD3's target action, a + clip(σ·ε, ±`clip`) held within [−1, 1]: `[…, D]`."""
    return (action + (sigma * noise.normal(action.shape, rng)).clamp(-clip, clip)).clamp(-1, 1)


def _log_sech(u: Tensor) -> Tensor:
    """½·log(1 − tanh²u) = log 2 − u − log(1 + exp(−2u)), exact even where tanh(u) rounds to ±1."""
    return (math.log(2) - u).add(functional.softplus(u, beta=-2), alpha=2)
