"""The standard implementations that take more than a line: what one would write in plain PyTorch.

Distributions do not validate their arguments, which would slow them and bias the comparison.
"""

from functools import partial

import torch
from torch import Tensor, distributions
from torch.nn import functional

DISTRIBUTIONS, PLAIN = "torch.distributions", "plain torch"

Categorical = partial(distributions.Categorical, validate_args=False)
MultivariateNormal = partial(distributions.MultivariateNormal, validate_args=False)


def normal(mean: Tensor, log_std: Tensor) -> distributions.Independent:  # type: ignore[type-arg]
    each = distributions.Normal(mean, log_std.exp(), validate_args=False)
    return distributions.Independent(each, 1, validate_args=False)


def mixed(logits: Tensor, components: distributions.Distribution) -> distributions.Distribution:
    weights = Categorical(logits=logits)
    return distributions.MixtureSameFamily(weights, components, validate_args=False)


def squashed_log_prob(pre_tanh: Tensor, base: distributions.Distribution) -> Tensor:
    slopes = distributions.TanhTransform().log_abs_det_jacobian(pre_tanh, pre_tanh)
    log_prob: Tensor = base.log_prob(pre_tanh) - slopes.sum(-1)
    return log_prob


def squashed_sample(base: distributions.Distribution) -> tuple[Tensor, Tensor]:
    pre_tanh = base.rsample()
    return pre_tanh.tanh(), squashed_log_prob(pre_tanh, base)


def epsilon_greedy(values: Tensor, epsilon: float) -> Tensor:
    best = values.argmax(-1)
    explores = torch.rand(best.shape, device=best.device) < epsilon
    return torch.where(explores, torch.randint_like(best, values.shape[-1]), best)


def clipped_surrogate(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    ratio = log_ratio.exp()
    return -torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def standardize(values: Tensor) -> Tensor:
    deviation = values.std(-1, correction=0, keepdim=True)
    return (values - values.mean(-1, keepdim=True)) / (deviation + 1e-8)


def quantile_huber(quantiles: Tensor, taus: Tensor, targets: Tensor) -> Tensor:
    errors = targets.unsqueeze(-2) - quantiles.unsqueeze(-1)
    huber = torch.where(errors.abs() > 1, errors.abs() - 0.5, 0.5 * errors**2)
    return ((taus.unsqueeze(-1) - (errors < 0).float()).abs() * huber).mean(-1).sum(-1)


def projection(probs: Tensor, atoms: Tensor, low: float, high: float) -> Tensor:
    """Equation 7 of the C51 paper, as it stands."""
    support = torch.linspace(low, high, probs.shape[-1], device=probs.device)
    gaps = (atoms.clamp(low, high).unsqueeze(-2) - support.unsqueeze(-1)).abs()
    shares = (1 - gaps * (probs.shape[-1] - 1) / (high - low)).clamp(0, 1)
    return (shares * probs.unsqueeze(-2)).sum(-1)


def backwards(terms: Tensor, discounts: Tensor) -> Tensor:
    """The loop over time of a hand-written return."""
    sums, total = torch.zeros_like(terms), torch.zeros_like(terms[..., 0])
    for t in reversed(range(terms.shape[-1])):
        sums[..., t] = total = terms[..., t] + discounts[..., t] * total
    return sums


def gae(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    *,
    terminated: Tensor,
    ended: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    errors = rewards + gamma * next_values * ~terminated - values
    return backwards(errors, gamma * gae_lambda * ~ended)


def random_shift(images: Tensor, pad: int) -> Tensor:
    """Pad, and crop through `grid_sample`."""
    flat = functional.pad(images.reshape(-1, *images.shape[-3:]).float(), (pad,) * 4, "replicate")
    side = flat.shape[-1]
    centres = (2 * torch.arange(images.shape[-1], device=flat.device) + 1) / side - 1
    grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=-1)
    shifts = torch.randint(2 * pad + 1, (len(flat), 1, 1, 2), device=flat.device) * (2 / side)
    cropped = functional.grid_sample(flat, grid + shifts, mode="nearest", align_corners=False)
    return cropped.view(images.shape).to(images.dtype)
