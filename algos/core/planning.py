"""A deep imitative model (Rhinehart et al. 2020): a density of paths `[…, T, 2]`, and plans."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from algos.core import gaussian, mixture, multivariate
from algos.core.noise import Rng


class PathMixture(NamedTuple):
    """At each of T steps, a mixture of K correlated Gaussians in the plane."""

    logits: Tensor
    """`[…, T, K]`."""
    means: Tensor
    """`[…, T, K, 2]`."""
    log_stds: Tensor
    """`[…, T, K, 2]`."""
    correlations: Tensor
    """`[…, T, K]`, within [−1, 1]."""


def path_means(start: Tensor, moves: Tensor, max_move: float) -> Tensor:
    """μₜ = μₜ₋₁ + clip(Δₜ, ±`max_move`) `[…, T, K, 2]`, from `start` `[…, 2]` and the moves Δ."""
    return start[..., None, None, :] + moves.clamp(-max_move, max_move).cumsum(-3)


def path_sample(model: PathMixture, rng: Rng) -> Tensor:
    """A path `[…, T, 2]`."""
    scales = multivariate.bivariate_scale(model.log_stds, model.correlations)
    return mixture.full_sample(model.logits, model.means, scales, rng)


def path_log_prob(path: Tensor, model: PathMixture) -> Tensor:
    """log q(y), summed over steps: `[…]`. Its negative on expert paths is the model's loss."""
    scales = multivariate.bivariate_scale(model.log_stds, model.correlations)
    return mixture.full_log_prob(path, model.logits, model.means, scales).sum(-1)


def goal_log_likelihood(path: Tensor, goals: Tensor, epsilon: float) -> Tensor:
    """log meanₖ N(y_T; gₖ, ε²·I), for `goals` `[…, G, 2]`: `[…]`."""
    log_std = path.new_full((), math.log(epsilon))
    densities = gaussian.log_prob(path[..., -1:, :], goals, log_std)
    return densities.logsumexp(-1) - math.log(goals.shape[-2])


def plan(
    log_prob: Callable[[Tensor], Tensor],
    path: Tensor,
    goals: Tensor | None,
    *,
    epsilon: float,
    iterations: int = 50,
    step: float = 0.1,
) -> Tensor:
    """From a first guess `path`, maximise log q(y) plus the likelihood of any goals: `[…, T, 2]`.

    `log_prob(y)` is log q `[…]`, and must not be random: switch dropout off. Each coordinate has
    a step of its own, which grows while its slope keeps its sign (Rprop), so no scale needs tuning.
    """
    path = path.detach()
    steps, previous = torch.full_like(path, step), torch.zeros_like(path)
    for _ in range(iterations):
        with torch.enable_grad():
            y = path.detach().requires_grad_()
            objective = log_prob(y)
            if goals is not None:
                objective = objective + goal_log_likelihood(y, goals, epsilon)
            slope = torch.autograd.grad(objective.sum(), y)[0].sign()
        agreement = slope * previous
        steps = torch.where(
            agreement > 0, 1.2 * steps, torch.where(agreement < 0, steps / 2, steps)
        )
        previous = slope.masked_fill(agreement < 0, 0.0)
        path = path + steps * previous
    return path
