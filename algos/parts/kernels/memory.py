"""Tensors by their addresses.

A kernel that takes addresses is compiled once for any number of tensors, and spares a numpy view
of each, which costs as much as a small layer does. Its caller must check their shapes.
"""

from collections.abc import Iterable
from typing import Any

import numba
import numpy as np
import torch
from numba.core import types
from torch import Tensor

from algos.parts.kernels import Array, inlined
from algos.parts.kernels.lanes import intrinsic


def addresses(tensors: Iterable[Tensor | None]) -> Array | None:
    """Where each tensor begins, with 0 for None. They hold only while the tensors are kept.

    None unless every tensor is contiguous float32 in the CPU's memory.
    """
    found = []
    for tensor in tensors:
        if tensor is None:
            found.append(0)
            continue
        if not (tensor.dtype is torch.float32 and tensor.is_cpu and tensor.is_contiguous()):
            return None
        address = tensor.data_ptr()
        if not address and tensor.numel():  # It has a shape, but no memory.
            return None
        found.append(address)
    return np.array(found, np.int64)


@intrinsic
def _pointer(typing: Any, address: Any) -> Any:
    kind = types.CPointer(types.float32)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(kind))

    return kind(types.int64), code


@inlined
def matrix_at(address: int, seed: int, rows: int, columns: int) -> Any:
    """One seed's part of the tensor `[S, rows, columns]` that begins at `address`."""
    return numba.carray(_pointer(address + 4 * seed * rows * columns), (rows, columns))
