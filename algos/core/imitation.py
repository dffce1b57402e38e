"""Behaviour cloning: its losses, its accuracy, and demonstrators who make mistakes."""

import torch
from torch import Tensor
from torch.nn import functional

from algos.core import categorical
from algos.core.noise import Rng
from algos.core.shapes import require_same_shape


def lookahead_loss(logits: Tensor, actions: Tensor, *, ended: Tensor) -> Tensor:
    """Σᵢ NLLᵢ/(i + 1) `[…, T]`, where head i of `logits` `[…, T, H, K]` predicts aₜ₊ᵢ.

    A head counts only while t + i lies on the time axis, and in the episode of t.
    """
    heads = logits.shape[-2]
    episode = ended.cumsum(-1) - ended.long()
    later_episode = functional.pad(episode, (0, heads - 1), value=-1).unfold(-1, heads, 1)
    later_action = functional.pad(actions, (0, heads - 1)).unfold(-1, heads, 1)
    nll = -categorical.pick(categorical.log_softmax(logits), later_action)
    counted = nll.masked_fill(later_episode != episode.unsqueeze(-1), 0.0)
    return (counted / torch.arange(1, heads + 1, device=logits.device)).sum(-1)


def sequence_loss(
    log_probs: Tensor, actions: Tensor, *, prior_log_probs: Tensor, mask: Tensor, kl_coef: float
) -> Tensor:
    """Σₜ m·(NLL + c·KL(prior ‖ policy)) / Σₜ m, for sequences `[…, T, K]`: `[…]`.

    The prior is a constant. Actions outside the `mask` `[…, T]` may be any padding, such as −1.
    """
    require_same_shape(actions, mask)
    nll = -categorical.pick(log_probs, actions.masked_fill(~mask, 0))
    loss = nll + kl_coef * categorical.kl(prior_log_probs.detach(), log_probs)
    return loss.masked_fill(~mask, 0.0).sum(-1) / mask.sum(-1).clamp(min=1)


def in_top_k(logits: Tensor, actions: Tensor, k: int) -> Tensor:
    """Whether each action `[…]` is among the k likeliest. A tie goes to the lower index."""
    own = categorical.pick(logits, actions).unsqueeze(-1)
    earlier = torch.arange(logits.shape[-1], device=logits.device) < actions.unsqueeze(-1)
    behind = torch.where(earlier, logits < own, logits <= own)  # NaN is never a hit.
    return behind.sum(-1) > logits.shape[-1] - k


def noisy_labels(confusion: Tensor, demonstrator: Tensor, actions: Tensor, rng: Rng) -> Tensor:
    """Labels `[…]` drawn from C[demonstrator, true action] (Dawid and Skene 1979).

    `confusion` C holds probabilities `[D, K, K]`, with any leading axes that broadcast to `[…]`.
    """
    return categorical.sample(_row(categorical.from_probs(confusion), demonstrator, actions), rng)


def noisy_label_log_prob(
    log_probs: Tensor, confusion: Tensor, demonstrator: Tensor, labels: Tensor
) -> Tensor:
    """log Σₐ π(a)·C[demonstrator, a, label] `[…]`: it trains the policy, and C if that learns.

    The sum is of logarithms, so a label to which the policy gives e⁻²⁰⁰ still has a gradient.
    """
    log_confusion = _row(categorical.from_probs(confusion).mT, demonstrator, labels)
    return (log_probs + log_confusion).logsumexp(-1)


def _row(matrices: Tensor, which: Tensor, row: Tensor) -> Tensor:
    return categorical.pick_row(matrices.flatten(-3, -2), which * matrices.shape[-1] + row)
