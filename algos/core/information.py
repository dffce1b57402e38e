"""Estimators of mutual information, in nats, and the negatives that they need.

`joint` `[…, B]` holds a critic's scores T(x, y) of true pairs, drawn from P. `marginal` `[…, M]`
holds its scores of negatives, from the product of marginals Q. Estimates and losses are `[…]`.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from algos.core import gaussian, noise
from algos.core.noise import Rng
from algos.core.shapes import require_same_shape


def dv_bound(joint: Tensor, marginal: Tensor) -> Tensor:
    """Donsker and Varadhan's lower bound E_P T − log E_Q eᵀ. Train it by `dv_loss`."""
    return joint.mean(-1) - _log_mean_exp(marginal)


def dv_loss(
    joint: Tensor, marginal: Tensor, log_average: Tensor | None, rate: float = 0.01
) -> tuple[Tensor, Tensor]:
    """MINE's loss −E_P T + E_Q eᵀ / m (Belghazi et al. 2018), and the log m to pass next time.

    m is a moving average of E_Q eᵀ, which lessens the bias of a small batch's gradient. Start
    from None.
    """
    if not 0 < rate <= 1:
        raise ValueError(f"a rate lies in (0, 1]: got {rate}")
    batch = _log_mean_exp(marginal)
    updated = batch.detach()
    if log_average is not None and rate < 1:
        updated = torch.logaddexp(log_average + math.log1p(-rate), updated + math.log(rate))
    return (batch - updated).exp() - joint.mean(-1), updated


def kld_bound(joint: Tensor, marginal: Tensor) -> Tensor:
    """The lower bound E_P T − E_Q eᵀ + 1 (Nguyen et al. 2010). Its negative is the loss."""
    return joint.mean(-1) - marginal.expm1().mean(-1)


def jsd_loss(joint: Tensor, marginal: Tensor) -> Tensor:
    """E_P softplus(−T) + E_Q softplus(T), which is least at T = log P/Q."""
    return softplus(-joint).mean(-1) + softplus(marginal).mean(-1)


def jsd_estimate(joint: Tensor) -> Tensor:
    """E_P T, for a critic trained by `jsd_loss`. It is no bound."""
    return joint.mean(-1)


def ml_estimate(log_conditional: Tensor, log_marginal: Tensor) -> Tensor:
    """E[log q(y|x) − log p(y)] over `[…, B]`, a lower bound. Its negative is the loss of q."""
    require_same_shape(log_conditional, log_marginal)
    return (log_conditional - log_marginal.detach()).mean(-1)


def shuffled(y: Tensor, rng: Rng) -> Tensor:
    """Negatives: the batch `[…, B, D]` in a random order."""
    return _rows(y, noise.uniform(y.shape[:-1], rng).argsort(dim=-1, stable=True))


def shifted(y: Tensor) -> Tensor:
    """Negatives: each row of `[…, B, D]` moved on by one, so that none keeps its partner."""
    return y.roll(1, dims=-2)


def from_buffer(buffer: Tensor, count: int, rng: Rng) -> Tensor:
    """Negatives `[…, count, D]`: past values of y `[…, N, D]`, to pair with the batch's x."""
    return _rows(buffer, noise.integers(buffer.shape[-2], (*buffer.shape[:-2], count), rng))


def from_buffers(xs: Tensor, ys: Tensor, count: int, rng: Rng) -> tuple[Tensor, Tensor]:
    """Negative pairs: past values of x and of y, each drawn on its own."""
    return from_buffer(xs, count, rng), from_buffer(ys, count, rng)


def from_conditional(
    prior: Callable[[Tensor], tuple[Tensor, Tensor]], z: Tensor, rng: Rng
) -> Tensor:
    """Negatives from a Gaussian p(y|z), whose mean and log-std `[…, B, D]` are `prior(z)`.

    With a critic that also sees z, the KLD and JSD estimators then give I(x; y | z). So does
    `ml_estimate`, with log p(y|z) as its marginal. They are not meant for DV.
    """
    return gaussian.sample(*prior(z), rng).detach()


def _log_mean_exp(scores: Tensor) -> Tensor:
    return scores.logsumexp(-1) - math.log(scores.shape[-1])


def _rows(values: Tensor, index: Tensor) -> Tensor:
    return values.gather(-2, index.unsqueeze(-1).expand(*index.shape, values.shape[-1]))
