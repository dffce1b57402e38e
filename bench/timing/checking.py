"""Checks a case's values and gradients, so that nothing wrong is timed."""

import math
from typing import Any

from torch import Tensor

from algos.parts.nest import tensors_in
from bench.timing.case import Case

TOLERANCE = 1e-3
"""Of an entry's size plus its tensor's median size: float32, after long sums and recursions."""
OUTLIERS = 1e-4
"""The share of entries that may differ: rounding can tip an argmax, or cross a kink."""
STANDARD_ERRORS = 6
IMPOSSIBLE = -1e18
"""Every log-probability below this says the same."""


def fault(case: Case, reference: Case) -> str | None:
    """What is wrong with `case`, or None. `reference` is the same case in float64 on the CPU."""
    output = case()
    values = _flat(output)
    gradients = _flat(case.with_backward(case)()) if case.leaves else []
    if not all(tensor.isfinite().all() for tensor in values + gradients):
        return "it is not finite"
    if case.invariant and not case.invariant(output).all():
        return "its output is not valid"
    if not _agree(values, reference()):
        return "its values differ from float64 on the CPU"
    if gradients and not _agree(gradients, reference.with_backward(reference)()):
        return "its gradients differ from float64 on the CPU"
    if case.stock is None:
        return None
    if case.is_random:
        return None if _alike(values, case.stock()) else f"it draws unlike {case.stock_name}"
    if not _agree(values, case.stock()):
        return f"its values differ from {case.stock_name}"
    if gradients and not _agree(gradients, case.with_backward(case.stock)()):
        return f"its gradients differ from {case.stock_name}"
    return None


def _flat(tree: Any) -> list[Tensor]:
    return [tensor.detach().cpu().double() for tensor in tensors_in(tree)]


def _pairs(ours: list[Tensor], theirs: Any) -> list[tuple[Tensor, Tensor]]:
    """Empty unless the shapes match."""
    others = _flat(theirs)
    if [a.shape for a in ours] != [b.shape for b in others]:
        return []
    pairs = zip(ours, others, strict=True)
    return [(a.clamp(min=IMPOSSIBLE), b.clamp(min=IMPOSSIBLE)) for a, b in pairs]


def _agree(ours: list[Tensor], theirs: Any) -> bool:
    pairs = _pairs(ours, theirs)
    return bool(pairs) and all(_is_close(*pair) for pair in pairs)


def _is_close(actual: Tensor, expected: Tensor) -> bool:
    size = expected.abs()
    typical = size.masked_fill(expected == IMPOSSIBLE, 0.0).median()
    close = (actual - expected).abs() <= TOLERANCE * (size + typical) + 1e-5
    return bool((~close).sum() <= OUTLIERS * close.numel())


def _alike(ours: list[Tensor], theirs: Any) -> bool:
    """Whether two sets of draws from the same distributions share their first two moments."""
    gaps = [a**power - b**power for a, b in _pairs(ours, theirs) for power in (1, 2)]
    return bool(gaps) and all(
        gap.mean().abs() <= STANDARD_ERRORS * gap.std(correction=0) / math.sqrt(gap.numel()) + 1e-6
        for gap in gaps
    )
