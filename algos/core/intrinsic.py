"""Curiosity: ICM (Pathak et al. 2017) and random network distillation (Burda et al. 2019).

The reward is the loss, detached and normalised with `averages`. Next features are those of the
true successor. Where they come from the next row of a rollout instead, pass `ended` `[…]`: a pair
that spans a reset then counts 0.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from algos.core import categorical
from algos.core.returns import discounted_sum
from algos.core.shapes import require_same_shape
from algos.core.value_losses import squared_loss


def forward_loss(
    model: Callable[[Tensor, Tensor], Tensor],
    features: Tensor,
    action: Tensor,
    next_features: Tensor,
    *,
    ended: Tensor | None = None,
) -> Tensor:
    """½·mean (f(φ, a) − φ′)² for features `[…, D]`: `[…]`. It trains the model f, and never φ."""
    return _within(squared_loss(model(features.detach(), action), next_features).mean(-1), ended)


def inverse_loss(prediction: Tensor, action: Tensor, *, ended: Tensor | None = None) -> Tensor:
    """The error of predicting the action from φ and φ′: `[…]`.

    Cross-entropy for logits `[…, K]` and a choice `[…]`, and ½·mean (â − a)² for reals `[…, A]`.
    """
    if action.is_floating_point():
        return _within(squared_loss(prediction, action).mean(-1), ended)
    return _within(-categorical.pick(categorical.log_softmax(prediction), action), ended)


def distillation_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """RND's Σ (prediction − target)² over features `[…, D]`: `[…]`. The target is a constant."""
    require_same_shape(prediction, target)
    return (prediction - target.detach()).square().sum(-1)


def return_filter(rewards: Tensor, gamma: float, carried: Tensor | None = None) -> Tensor:
    """Rₜ = γ·Rₜ₋₁ + rₜ forwards in time `[…, T]`, whose std scales RND's rewards.

    It runs across the ends of episodes. `carried` `[…]` is the last R of the rollout before.
    """
    if carried is not None:
        rewards = torch.cat([rewards[..., :1] + gamma * carried[..., None], rewards[..., 1:]], -1)
    return discounted_sum(rewards.flip(-1), torch.full_like(rewards, gamma)).flip(-1)


def _within(loss: Tensor, ended: Tensor | None) -> Tensor:
    if ended is None:
        return loss
    require_same_shape(loss, ended)
    return loss.masked_fill(ended, 0.0)
