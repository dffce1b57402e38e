"""Pytrees: tensors nested inside dicts, lists and tuples."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from torch import Tensor

Nest = TypeVar("Nest")


def map_nest(function: Callable[..., Any], nest: Nest, *others: Any) -> Nest:
    """Apply `function` to each tensor, and to its counterparts in `others`. None stays None."""
    result: Any
    if type(nest) is Tensor:
        result = function(nest, *others)
    elif isinstance(nest, dict):
        result = {key: map_nest(function, nest[key], *(o[key] for o in others)) for key in nest}
    elif isinstance(nest, (tuple, list)):
        parts = [map_nest(function, *group) for group in zip(nest, *others, strict=True)]
        result = type(nest)(*parts) if hasattr(nest, "_fields") else type(nest)(parts)
    else:
        result = None if nest is None else function(nest, *others)
    return result  # type: ignore[no-any-return]


def select(condition: Tensor, these: Nest, others: Nest) -> Nest:
    """`these` where `condition`, which has their leading axes, is true, and elsewhere `others`."""

    def choose(this: Tensor, other: Tensor) -> Tensor:
        return this.where(
            condition.view(*condition.shape, *[1] * (this.ndim - condition.ndim)), other
        )

    return map_nest(choose, these, others)


def tensors_in(nest: Any) -> Iterator[Tensor]:
    """Every tensor, in order."""
    if isinstance(nest, Tensor):
        yield nest
    elif isinstance(nest, dict | tuple | list):
        for part in nest.values() if isinstance(nest, dict) else nest:
            yield from tensors_in(part)
