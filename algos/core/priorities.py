"""Prioritised replay (Schaul et al. 2016). Nothing here has a gradient."""

from torch import Tensor


def priority(errors: Tensor, alpha: float, eps: float = 1e-6) -> Tensor:
    """(|δ| + ε)^α, to which a transition's sampling probability is proportional: `[…]`."""
    return (errors.detach().abs() + eps).pow(alpha)


def importance_weights(probabilities: Tensor, beta: float) -> Tensor:
    """(N·P)^−β over its maximum along the last axis, for drawn transitions `[…, B]`.

    N cancels, as does any other common factor: priorities serve as well as probabilities.
    """
    probabilities = probabilities.detach()
    return (probabilities.amin(-1, keepdim=True) / probabilities).pow(beta)
