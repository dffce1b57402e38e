"""A chain of stacked linear layers: the plain torch form, and a faster one for the CPU.

`weights` alternates each layer's weight `[S, I, O]` and bias `[S, O]`. Inputs are `[S, B, I]`.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from algos.parts import kernels
from algos.parts.kernels import Array, array_of, layer
from algos.parts.settings import Activation

Activations: TypeAlias = Sequence[Activation | None]

_CODES = {None: layer.LINEAR, "tanh": layer.TANH, "relu": layer.RELU}
_UNWANTED = np.empty((0, 0, 0), np.float32)


def plain_dense(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    for weight, bias, activation in zip(weights[::2], weights[1::2], activations, strict=True):
        x = torch.baddbmm(bias.unsqueeze(1), x, weight)
        x = x if activation is None else x.tanh() if activation == "tanh" else x.relu()
    return x


def dense(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    """`plain_dense`, by the fastest route that these tensors allow."""
    seeds, inputs, _ = weights[0].shape
    if (x.shape[0], x.shape[2]) != (seeds, inputs):
        raise ValueError(f"this layer takes [{seeds}, …, {inputs}]: got {list(x.shape)}")
    if not (kernels.handles(x) and kernels.handles(weights[0])):
        return plain_dense(x, weights, activations)
    if torch.is_grad_enabled():
        return _Dense.apply(activations, x, *weights)  # type: ignore[no-any-return, no-untyped-call]
    return torch.from_numpy(_forward(array_of(x), list(map(array_of, weights)), activations)[-1])


def _forward(x: Array, weights: list[Array], activations: Activations) -> list[Array]:
    """The input, and each layer's output."""
    values = [x]
    for weight, bias, activation in zip(weights[::2], weights[1::2], activations, strict=True):
        values.append(np.empty((*x.shape[:2], weight.shape[2]), np.float32))
        layer.forward(values[-2], weight, bias, _CODES[activation], values[-1])
    return values


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, activations: Activations, x: Tensor, *weights: Tensor) -> Tensor:
        ctx.activations, ctx.weights = activations, list(map(array_of, weights))
        ctx.values = _forward(array_of(x), ctx.weights, activations)
        y = torch.from_numpy(ctx.values[-1])
        # Saved, so that torch objects if one of them is changed in place before the backward pass.
        ctx.save_for_backward(x, *weights, y if activations[-1] else None)
        return y

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, _ = ctx.saved_tensors
        wanted = ctx.needs_input_grad[1:]
        if torch.is_grad_enabled():  # A second derivative is coming, so torch must see every step.
            return None, *kernels.plain_backward(
                lambda x, *weights: plain_dense(x, weights, ctx.activations), inputs, outer
            )

        grad, grads = array_of(outer[0]), list[Array]()
        for index, activation in reversed(list(enumerate(ctx.activations))):
            x, y = ctx.values[index : index + 2]
            weight, bias = ctx.weights[2 * index : 2 * index + 2]
            x_grad = np.empty_like(x) if index or wanted[0] else _UNWANTED
            grads[:0] = (
                np.empty_like(weight) if wanted[2 * index + 1] else _UNWANTED,
                np.empty_like(bias),
            )
            layer.backward(grad, x, weight, y, _CODES[activation], x_grad, *grads[:2])
            grad = x_grad
        pairs = zip([grad, *grads], wanted, strict=True)
        return None, *(torch.from_numpy(array) if want else None for array, want in pairs)
