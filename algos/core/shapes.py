"""A guard against silent broadcasting of `[N]` and `[N, 1]` to `[N, N]`."""

from torch import Tensor


def require_same_shape(first: Tensor, *others: Tensor) -> None:
    """Raise ValueError unless all the tensors have one shape."""
    for other in others:
        if other.shape != first.shape:
            raise ValueError(f"shapes {list(first.shape)} and {list(other.shape)} must be equal")
