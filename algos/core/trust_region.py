"""The linear algebra of natural gradients, on flat parameters `[…, P]`. Rows never mix."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.linalg import vecdot


def conjugate_gradient(product: Callable[[Tensor], Tensor], b: Tensor, iterations: int) -> Tensor:
    """Approximately the x `[…, P]` with A·x = b, where `product(v)` is A·v.

    A must be symmetric and positive definite. A row that is solved stays as it is.
    """
    x, residual, direction = torch.zeros_like(b), b, b
    error = vecdot(b, b)
    for _ in range(iterations):
        pushed = product(direction)
        step = _ratio(error, vecdot(direction, pushed))
        x, residual = x.addcmul(step, direction), residual.addcmul(step, pushed, value=-1)
        error, previous = vecdot(residual, residual), error
        direction = residual.addcmul(_ratio(error, previous), direction)
    return x


def trust_region_step(direction: Tensor, product: Tensor, max_kl: float) -> Tensor:
    """TRPO's longest step √(2δ / xᵀFx)·x `[…, P]` (Schulman et al. 2015), given `product` F·x.

    Its KL is δ = `max_kl` to second order. A row without curvature takes no step.
    """
    curvature = vecdot(direction, product)
    return _ratio(curvature.new_full((), (2 * max_kl) ** 0.5), curvature.relu().sqrt()) * direction


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    """`[…, 1]`, and 0 where `bottom` has vanished."""
    vanished = bottom < torch.finfo(bottom.dtype).tiny
    return (top / bottom.masked_fill(vanished, torch.inf)).unsqueeze(-1)
