"""The full-covariance Gaussian over the last axis.

`scale` `[…, D, D]` is the lower-triangular L, positive on its diagonal, with covariance L·Lᵀ.
"""

import torch
from torch import Tensor

from algos.core import noise
from algos.core.gaussian import HALF_LOG_2PI
from algos.core.noise import Rng


def sample(mean: Tensor, scale: Tensor, rng: Rng) -> Tensor:
    """μ + L·ε `[…, D]`, differentiable in both."""
    return mean + (scale * noise.normal(mean.shape, rng).unsqueeze(-2)).sum(-1)


def log_prob(value: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """−½·|L⁻¹(x − μ)|² − Σ (log Lᵢᵢ + ½·log 2π): `[…]`."""
    offset = (value - mean).unsqueeze(-1)
    z: Tensor = torch.linalg.solve_triangular(scale, offset, upper=False).squeeze(-1)
    return -(0.5 * z.square() + _log_diagonal(scale) + HALF_LOG_2PI).sum(-1)


def entropy(scale: Tensor) -> Tensor:
    """Σ (log Lᵢᵢ + ½·log 2πe): `[…]`."""
    return (_log_diagonal(scale) + (0.5 + HALF_LOG_2PI)).sum(-1)


def bivariate_scale(log_std: Tensor, correlation: Tensor) -> Tensor:
    """L `[…, 2, 2]` for two log-stds `[…, 2]` and their correlation `[…]`.

    A correlation of ±1, to which a tanh soon rounds, still gives a finite density.
    """
    across: Tensor = (1 - correlation.square()).clamp(min=torch.finfo(correlation.dtype).eps).sqrt()
    entries = torch.ones_like(across), torch.zeros_like(across), correlation, across
    return log_std.exp().unsqueeze(-1) * torch.stack(entries, dim=-1).view(*across.shape, 2, 2)


def _log_diagonal(scale: Tensor) -> Tensor:
    return scale.diagonal(dim1=-2, dim2=-1).log()
