"""A stacked GRU along sequences: the reference implementation, and a faster one for the CPU.

`drives` `[S, B, T, 3W]` are the input's part of the gates. `weight` and `bias` give the memory's.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from algos.parts import kernels
from algos.parts.kernels import array_of
from algos.parts.kernels.gru import backward, forward


def plain_gru(
    drives: Tensor, weight: Tensor, bias: Tensor, memory: Tensor, first: Tensor
) -> Tensor:
    """The memories `[S, B, T, W]` after each step, wiped before those that are `first`."""
    sizes, memories = [2 * memory.shape[-1], memory.shape[-1]], []
    for drive, wipe in zip(drives.unbind(2), first.unbind(2), strict=True):
        memory = memory.masked_fill(wipe.unsqueeze(-1), 0.0)
        input_gates, input_new = drive.split(sizes, dim=-1)
        memory_gates, memory_new = bias.unsqueeze(1).baddbmm(memory, weight).split(sizes, dim=-1)
        reset, keep = (input_gates + memory_gates).sigmoid().chunk(2, dim=-1)
        memory = torch.addcmul(input_new, reset, memory_new).tanh().lerp(memory, keep)
        memories.append(memory)
    return torch.stack(memories, dim=2)


def gru(drives: Tensor, weight: Tensor, bias: Tensor, memory: Tensor, first: Tensor) -> Tensor:
    """`plain_gru`, by a compiled kernel where these tensors allow it."""
    seeds, rows, steps = first.shape
    shapes = (seeds, rows, steps, weight.shape[2]), (len(weight), rows, weight.shape[1])
    if (drives.shape, memory.shape) == shapes and all(
        map(kernels.handles, (drives, weight, memory))
    ):
        return _GRU.apply(drives, weight, bias, memory, first)  # type: ignore[no-any-return, no-untyped-call]
    return plain_gru(drives, weight, bias, memory, first)


class _GRU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        (seeds, rows, steps), width = inputs[-1].shape, inputs[1].shape[1]
        shapes = (rows, steps, width), (steps, rows, width), (steps, 4, rows, width)
        memories, *ctx.kept = (np.empty((seeds, *shape), np.float32) for shape in shapes)
        forward(*map(array_of, inputs), memories, *ctx.kept)
        ctx.save_for_backward(*inputs)
        return torch.from_numpy(memories)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, first = ctx.saved_tensors
        if torch.is_grad_enabled():  # A second derivative needs torch's own graph.
            return kernels.plain_backward(plain_gru, [*inputs, first], outer)
        grads = [np.empty(tensor.shape, np.float32) for tensor in inputs]
        backward(*map(array_of, (outer[0], inputs[1], first)), *ctx.kept, *grads)
        return *map(torch.from_numpy, grads), None
