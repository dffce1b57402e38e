"""A chain of stacked linear layers: the reference implementation, and a faster one for the CPU.

`weights` alternates each layer's weight `[S, I, O]` and bias `[S, O]`. Inputs are `[S, B, I]`.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from algos.parts import kernels
from algos.parts.kernels import Array, array_of
from algos.parts.kernels.activations import LINEAR, RELU, TANH
from algos.parts.kernels.dense import Arrays, backward, forward
from algos.parts.settings import Activation

Activations: TypeAlias = Sequence[Activation | None]

_CODES = {None: LINEAR, "tanh": TANH, "relu": RELU}
_UNWANTED = np.empty((0, 0, 0), np.float32)


def plain_dense(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    for weight, bias, activation in zip(weights[::2], weights[1::2], activations, strict=True):
        x = torch.baddbmm(bias.unsqueeze(1), x, weight)
        x = x if activation is None else x.tanh() if activation == "tanh" else x.relu()
    return x


def dense(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    """`plain_dense`, by a compiled kernel where these tensors allow it."""
    seeds, inputs, _ = weights[0].shape
    if (x.shape[0], x.shape[2]) != (seeds, inputs):
        raise ValueError(f"this layer takes [{seeds}, …, {inputs}]: got {list(x.shape)}")
    if not (kernels.handles(x) and kernels.handles(weights[0])):
        return plain_dense(x, weights, activations)
    if torch.is_grad_enabled():
        return _Dense.apply(activations, x, *weights)  # type: ignore[no-any-return, no-untyped-call]
    return torch.from_numpy(_forward(x, weights, activations)[0][-1])


@cache
def _codes(*activations: Activation | None) -> Array:
    return np.array([_CODES[activation] for activation in activations])


def _forward(
    x: Tensor, weights: Sequence[Tensor], activations: Activations
) -> tuple[Arrays, Arrays]:
    """The input and each layer's output, and each layer's weight."""
    arrays, rows = tuple(map(array_of, weights)), x.shape[:2]
    values = array_of(x), *[np.empty((*rows, bias.shape[1]), np.float32) for bias in arrays[1::2]]
    forward(values, arrays[::2], arrays[1::2], _codes(*activations))
    return values, arrays[::2]


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, activations: Activations, x: Tensor, *weights: Tensor) -> Tensor:
        ctx.activations, ctx.arrays = activations, _forward(x, weights, activations)
        y = torch.from_numpy(ctx.arrays[0][-1])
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
        wanted = ctx.needs_input_grad[1:]
        grads = tuple([
            np.empty(tensor.shape, np.float32) if want or tensor.ndim == 2 else _UNWANTED
            for tensor, want in zip(inputs, wanted, strict=True)
        ])  # fmt: skip
        codes = _codes(*ctx.activations)
        backward(array_of(outer[0]), *ctx.arrays, codes, grads[0], grads[1::2], grads[2::2])
        pairs = zip(grads, wanted, strict=True)
        return None, *[torch.from_numpy(array) if want else None for array, want in pairs]
