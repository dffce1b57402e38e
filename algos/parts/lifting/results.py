"""What a lifted method may return, and the joining of each seed's own result."""

from typing import Any

import torch
from torch import Tensor

from algos.parts.nest import map_nest


def returnable(value: Any) -> Any:
    if not isinstance(value, Tensor | bool | int | float | str):
        kind = type(value).__name__
        raise TypeError(f"it must return tensors, or tuples and dicts of them: got {kind}")
    return value


def joined(method: str, results: dict[int, Any], seeds: int) -> Any:
    """The results by row, stacked. A row that is missing has diverged, and gets NaN."""
    first, *others = (map_nest(_shape, result) for result in results.values())
    for other in others:
        if other != first:
            raise ValueError(
                f"`{method}` must return the same shapes for every seed, or None for all: got "
                f"{first} and {other}. To leave something out for one seed, multiply it by 0"
            )
    lost = map_nest(_like_nan, next(iter(results.values()))) if len(results) < seeds else None
    return map_nest(_stack, *(results.get(row, lost) for row in range(seeds)))


def _shape(value: Any) -> list[int]:
    return list(value.shape) if isinstance(value, Tensor) else []


def _stack(first: Any, *others: Any) -> Any:
    if isinstance(returnable(first), Tensor):
        return torch.stack([first, *others])
    return first if isinstance(first, str) else torch.tensor([first, *others])


def _like_nan(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return torch.full_like(value, torch.nan if value.is_floating_point() else 0)
