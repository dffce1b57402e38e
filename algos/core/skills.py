"""Skill discovery: DIAYN (Eysenbach et al. 2019) and InfoGAN (Chen et al. 2016)."""

import math
from typing import Literal

import torch
from torch import Tensor

from algos.core import categorical, gaussian
from algos.core.shapes import require_same_shape


def skill_reward(
    log_posterior: Tensor, log_prior: Tensor | float, *, first: Tensor | None = None
) -> Tensor:
    """log q(z|s′) − log p(z), as a constant to the gradient: `[…]`.

    It is 0 where `first` marks s′ as the first state of an episode, to which no skill has led.
    """
    reward = (log_posterior - log_prior).detach()
    require_same_shape(log_posterior, reward)
    return reward if first is None else reward.masked_fill(first, 0.0)


def discrete_penalty(logits: Tensor, codes: Tensor) -> Tensor:
    """−log q(code) `[…]` for logits `[…, K]`, of a code `[…]` or averaged over draws `[…, M]`."""
    draws = codes if codes.ndim == logits.ndim else codes.unsqueeze(-1)
    return -categorical.log_softmax(logits).gather(-1, draws).mean(-1)


def continuous_penalty(mean: Tensor, log_std: Tensor, codes: Tensor) -> Tensor:
    """−log q(code) under a diagonal Gaussian `[…, D]`, averaged over dimensions: `[…]`."""
    require_same_shape(mean, codes)
    return -gaussian.log_prob(codes.detach(), mean, log_std) / codes.shape[-1]


def infogan_penalty(
    discrete: Tensor | None,
    continuous: Tensor | None,
    reduction: Literal["none", "sum", "mean"] = "sum",
) -> Tensor:
    """The batch means of the two penalties `[…, B]`, either of which may be None.

    Their `sum` or `mean` is `[…]`. With `none` they lie side by side on a last axis.
    """
    means = [penalty.mean(-1) for penalty in (discrete, continuous) if penalty is not None]
    if not means:
        raise ValueError("there is neither a discrete nor a continuous penalty")
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f"a reduction is none, sum or mean: got {reduction!r}")
    both = torch.stack(means, dim=-1)
    if reduction == "none":
        return both
    return both.sum(-1) if reduction == "sum" else both.mean(-1)


def inception_score(logits: Tensor) -> Tensor:
    """exp(mean KL(p(y|x) ‖ p̄)) over samples `[…, B, K]` (Salimans et al. 2016): `[…]`.

    From 1 to K, it counts the classes that are both used and told apart.
    """
    log_probs = categorical.log_softmax(logits).clamp(min=-1e4)  # A class may be wholly unused.
    log_mean = log_probs.logsumexp(-2, keepdim=True) - math.log(logits.shape[-2])
    return categorical.kl(log_probs, log_mean).mean(-1).exp()
