"""Losses of a policy. Advantages and old log-probabilities are constants to the gradient."""

import torch
from torch import Tensor
from torch.nn import functional

from algos.core.shapes import require_same_shape


def policy_gradient_loss(log_prob: Tensor, advantage: Tensor) -> Tensor:
    """−A·log π(a|s): `[…]`."""
    require_same_shape(log_prob, advantage)
    return -advantage.detach() * log_prob


def clipped_surrogate_loss(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's −min(ρ·A, clip(ρ, 1 ± ε)·A) (Schulman et al. 2017), with ρ = π / π_old: `[…]`."""
    require_same_shape(log_ratio, advantage)
    # An infinite ratio would make the zero gradient of a clipped sample NaN.
    ratio, cost = log_ratio.clamp(max=80.0).exp(), -advantage.detach()
    return torch.maximum(ratio * cost, ratio.clamp(1 - clip, 1 + clip) * cost)


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """ρ − 1 − log ρ: never negative, and KL(π_old ‖ π) in expectation under π_old. `[…]`."""
    return log_ratio.expm1() - log_ratio


def importance_weight(log_ratio: Tensor, cap: float) -> Tensor:
    """min(π/μ, `cap`) from log π − log μ, as a constant to the gradient: `[…]`."""
    return log_ratio.detach().exp().clamp(max=cap)


def standardize(values: Tensor, eps: float = 1e-8) -> Tensor:
    """Mean 0 and standard deviation 1 along the last axis. A single value becomes 0."""
    return functional.layer_norm(values, values.shape[-1:], eps=eps**2)
