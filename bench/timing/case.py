"""A timed case: one call of one function, and its standard (`stock`) implementation."""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import torch
from torch import Tensor

from algos.parts.nest import tensors_in
from algos.parts.streams import Streams

Call: TypeAlias = Callable[[], Any]


class Case:
    """`function(*args, **kwargs)`. The backward pass reaches the arguments that need a gradient."""

    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.group, self.name = function.__module__.rpartition(".")[2], function.__name__
        self.inputs = list({id(t): t for t in tensors_in([args, kwargs])}.values())
        self.leaves = [tensor for tensor in self.inputs if tensor.requires_grad]
        self.stock: Call | None = None
        self.stock_name: str | None = None
        self.invariant: Callable[[Any], Tensor] | None = None

    def __call__(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def __str__(self) -> str:
        return f"{self.group}.{self.name}"

    @property
    def is_random(self) -> bool:
        arguments = (*self.args, *self.kwargs.values())
        return any(isinstance(argument, torch.Generator | Streams) for argument in arguments)

    def named(self, name: str, group: str | None = None) -> Self:
        self.name, self.group = name, group or self.group
        return self

    def beside(self, name: str, stock: Call) -> Self:
        """`stock` must give the same outputs. A sampler's need only be distributed alike."""
        self.stock_name, self.stock = name, stock
        return self

    def such_that(self, invariant: Callable[[Any], Tensor]) -> Self:
        """`invariant(output)` must be true throughout."""
        self.invariant = invariant
        return self

    def with_backward(self, call: Call) -> Callable[[], tuple[Tensor, ...]]:
        """`call`, this case or its stock, followed by the gradient in each leaf."""
        weights = [_uneven(output) for output in differentiable(call())]
        return lambda: torch.autograd.grad(differentiable(call()), self.leaves, weights)


def differentiable(tree: Any) -> list[Tensor]:
    return [tensor for tensor in tensors_in(tree) if tensor.requires_grad]


def _uneven(like: Tensor) -> Tensor:
    """Weights for an output. Under equal ones, all that is normalised has no gradient."""
    return (torch.arange(like.numel()) % 7 / 4 + 0.25).view(like.shape).to(like)
