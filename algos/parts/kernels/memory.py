"""Tensors by their addresses.

A kernel that takes addresses is compiled once for any number of tensors, and spares a numpy view
of each, which costs as much as a small layer does. Its caller must check how they are `described`.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numba
import torch
from numba.core.types import float32, int64
from numba.core.types.misc import CPointer
from torch import Tensor

from algos.parts.kernels import inlined
from algos.parts.kernels.lanes import intrinsic

Layouts: TypeAlias = tuple[tuple[Sequence[int], torch.dtype, bool], ...]

_layout = attrgetter("shape", "dtype", "is_cpu")


def described(tensors: Sequence[Tensor]) -> Layouts:
    """Each tensor's shape, dtype and whether it is on the CPU, to compare with `expected`."""
    return tuple(map(_layout, tensors))


def expected(shapes: Iterable[Sequence[int]]) -> Layouts:
    """How tensors of these shapes are `described`, if a kernel can work on them."""
    return tuple((shape, torch.float32, True) for shape in shapes)


def addresses(tensors: Sequence[Tensor]) -> list[int] | None:
    """Where each tensor begins, for as long as it is kept. None unless all are contiguous."""
    if not all(map(Tensor.is_contiguous, tensors)):
        return None
    found = list(map(Tensor.data_ptr, tensors))
    if 0 in found and any(t.numel() and not t.data_ptr() for t in tensors):
        return None  # Such as the zeros that autograd stands in for without memory.
    return found


@intrinsic
def _pointer(typing: Any, address: Any) -> Any:
    kind = CPointer(float32)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(kind))

    return kind(int64), code


@inlined
def matrix_at(address: int, seed: int, rows: int, columns: int) -> Any:
    """One seed's part of the tensor `[S, rows, columns]` that begins at `address`."""
    return numba.carray(_pointer(address + 4 * seed * rows * columns), (rows, columns))
