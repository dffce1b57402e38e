"""A chain of stacked linear layers: the reference implementation, and a faster one for the CPU.

`weights` alternates each layer's weight `[S, I, O]` and bias `[S, O]`. Inputs are `[S, B, I]`.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from algos.parts import kernels
from algos.parts.kernels import Array, array_of
from algos.parts.kernels.activations import LINEAR, RELU, TANH
from algos.parts.kernels.dense import backward, forward
from algos.parts.kernels.memory import addresses
from algos.parts.settings import Activation

Activations: TypeAlias = Sequence[Activation | None]

_CODES = {None: LINEAR, "tanh": TANH, "relu": RELU}


def plain_dense(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    for weight, bias, activation in zip(weights[::2], weights[1::2], activations, strict=True):
        x = torch.baddbmm(bias.unsqueeze(1), x, weight)
        x = x if activation is None else x.tanh() if activation == "tanh" else x.relu()
    return x


def dense(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    """`plain_dense`, by a compiled kernel where these tensors allow it."""
    shape, (seeds, inputs, _) = x.shape, weights[0].shape
    if shape[0] != seeds or shape[2] != inputs:
        raise ValueError(f"this layer takes [{seeds}, …, {inputs}]: got {list(shape)}")
    if not (kernels.handles(x) and kernels.handles(weights[0])):
        return plain_dense(x, weights, activations)
    if torch.is_grad_enabled():
        return _apply(activations, x, *weights)  # type: ignore[no-any-return]
    y, _ = _run(forward, weights, activations, (array_of(x),), False)
    return torch.from_numpy(y)


@lru_cache(1024)
def _layers(activations: tuple[Activation | None, ...], *shapes: torch.Size) -> Array:
    """Each layer's width and activation, once it is sure that the weights fit together."""
    (seeds, inputs, _), widths = shapes[0], []
    for weight, bias, _ in zip(shapes[::2], shapes[1::2], activations, strict=True):
        if (weight, bias) != ((seeds, inputs, bias[-1]), (seeds, bias[-1])):
            raise ValueError("a weight does not fit the layer before it, or its bias")
        widths.append(inputs := bias[-1])
    return np.array([widths, [_CODES[activation] for activation in activations]], np.int64)


def _run(
    kernel: Any,
    weights: Sequence[Tensor],
    activations: Activations,
    values: tuple[Array, ...],
    last: object,
) -> Any:
    """Call a kernel, which takes the weights by their addresses."""
    layers = _layers(tuple(activations), *[weight.shape for weight in weights])
    if (found := addresses(weights)) is None:
        weights = [weight.contiguous() for weight in weights]
        if (found := addresses(weights)) is None:
            raise TypeError("if the first weight is float32 on the CPU, all of them must be")
    return kernel(*values, found, layers, last)


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, activations: Activations, x: Tensor, *weights: Tensor) -> Tensor:
        given = array_of(x)
        output, hidden = _run(forward, weights, activations, (given,), True)
        ctx.activations, ctx.values = activations, (given, output, hidden)
        y = torch.from_numpy(output)
        # Saved, so that torch objects if one of them is changed in place before the backward pass.
        ctx.save_for_backward(x, *weights, y if activations[-1] else None)
        return y

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, _ = ctx.saved_tensors
        if torch.is_grad_enabled():  # A second derivative needs torch's own graph.
            return None, *kernels.plain_backward(
                lambda x, *weights: plain_dense(x, weights, ctx.activations), inputs, outer
            )
        grads = [
            torch.empty_like(tensor, memory_format=torch.contiguous_format) if wanted else None
            for tensor, wanted in zip(inputs, ctx.needs_input_grad[1:], strict=True)
        ]
        values = array_of(outer[0]), *ctx.values
        _run(backward, inputs[1:], ctx.activations, values, addresses(grads))
        return None, *grads


# `Function.apply` only adds the handling of `torch.func` transforms, which `dense` has ruled out.
_apply = super(torch.autograd.Function, _Dense).apply  # type: ignore[misc]
