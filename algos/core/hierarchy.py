"""Hierarchical policies: sketches (Andreas et al. 2017), a policy grammar, and their curriculum."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from graphlib import TopologicalSorter
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from algos.core import categorical

Token: TypeAlias = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From the state h, a gate's logit `[…]` and logits `[…, n]` over its children, or over actions."""


def sketch_log_probs(logits: Tensor, sketch: Tensor, position: Tensor) -> Tensor:
    """The log-probabilities `[…, K + 1]` of the sub-policy in charge. The last choice is STOP.

    `logits` `[…, P, K + 1]` are those of all P sub-policies, `sketch` `[…, L]` lists a goal's
    sub-policies, and `position` `[…]` says how far along that list the agent is.
    """
    active = categorical.pick(sketch, position)
    return categorical.log_softmax(categorical.pick_row(logits, active))


def sketch_advance(position: Tensor, choice: Tensor, *, length: Tensor, stop: int) -> Tensor:
    """The next position `[…]`: STOP hands over to the next sub-policy, if there is one."""
    return torch.minimum(position + (choice == stop), length - 1)


def grammar_log_probs(
    tokens: Mapping[str, Token],
    productions: Mapping[str, Sequence[str]],
    root: str | Sequence[str],
    hidden: Tensor,
) -> Tensor:
    """The log-probabilities `[…, K]` of the actions: f(root), normalised. Several roots give
    `[…, R, K]`.

    A goal is a token with `productions`, and f(goal) = σ(gate)·Σᵢ softmaxᵢ·f(childᵢ). Any other
    token is a primitive, with f = σ(gate)·π(·|h).
    """
    if len({id(token) for token in tokens.values()}) < len(tokens):
        raise ValueError("two tokens share one network, and each needs its own")
    TopologicalSorter(productions).prepare()  # A cycle raises a ValueError that names it.
    known: dict[str, Tensor] = {}

    def log_f(name: str) -> Tensor:
        if name not in known:
            gate, logits = tokens[name](hidden)
            log_probs = categorical.log_softmax(logits)
            if name in productions:
                children = zip(log_probs.split(1, dim=-1), productions[name], strict=True)
                log_probs = reduce(torch.logaddexp, (share + log_f(c) for share, c in children))
            known[name] = logsigmoid(gate).unsqueeze(-1) + log_probs
        return known[name]

    values = log_f(root) if isinstance(root, str) else torch.stack([*map(log_f, root)], dim=-2)
    return categorical.log_softmax(values)


def curriculum(
    success: Tensor, lengths: Tensor, opened: Tensor | None = None, threshold: float = 0.8
) -> tuple[Tensor, Tensor]:
    """Each goal's probability `[…, G]`, and which goals are open: pass that back next time.

    Among open goals, P ∝ 1 − `success`. The shortest of the recipe `lengths` `[G]` are open from
    the start, and the next shortest open once all open goals reach `threshold`. None closes again.
    """
    if opened is None:
        opened = (lengths == lengths.amin(-1, keepdim=True)).expand_as(success)
    mastered = ((success >= threshold) | ~opened).all(-1, keepdim=True)
    upcoming = torch.where(opened, lengths.amax(-1, keepdim=True), lengths).amin(-1, keepdim=True)
    opened = opened | (mastered & (lengths == upcoming))
    weights = (1 - success).clamp(min=1e-12) * opened  # Even, when every open goal is certain.
    return weights / weights.sum(-1, keepdim=True), opened
