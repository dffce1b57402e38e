"""Chains of linear layers, one seed at a time, while its data is in the cache."""

from typing import Any, TypeAlias

import numpy as np
from numpy import float32, uint64

from algos.parts.kernels import Array, inlined, kernel
from algos.parts.kernels.activations import LINEAR, through
from algos.parts.kernels.lanes import LANES, load, store

Arrays: TypeAlias = tuple[Array, ...]

TILED_WEIGHTS = 128 * 128
"""A layer with more is left to BLAS, which first rearranges it to suit the cache."""


@inlined
def _tile(a: Array, b: Array, rows: Any, column: int, start: Any) -> Any:
    """start + a[rows] @ b[:, column : column + LANES]. Six rows fill AVX2's registers."""
    r0, r1, r2, r3, r4, r5 = rows
    s0 = s1 = s2 = s3 = s4 = s5 = start
    for k in range(len(b)):
        lanes = load(b, k, column)
        s0, s1, s2 = s0 + a[r0, k] * lanes, s1 + a[r1, k] * lanes, s2 + a[r2, k] * lanes
        s3, s4, s5 = s3 + a[r3, k] * lanes, s4 + a[r4, k] * lanes, s5 + a[r5, k] * lanes
    return s0, s1, s2, s3, s4, s5


@kernel
def _tiled(a: Array, b: Array, bias: Array, activation: int, y: Array, out: Array) -> None:
    """out ← `through`(a @ b + bias), for at least LANES columns. Tiles overlap at the edges."""
    last, width = len(out) - 1, out.shape[1]
    for r in range(0, len(out), 6):
        rows = (
            uint64(r), uint64(min(r + 1, last)), uint64(min(r + 2, last)),
            uint64(min(r + 3, last)), uint64(min(r + 4, last)), uint64(min(r + 5, last)),
        )  # fmt: skip
        for start in range(0, width, LANES):
            column = min(start, width - LANES)
            sums = _tile(a, b, rows, column, load(bias, 0, column))
            for i in range(6):
                store(out, rows[i], column, through(activation, sums[i], load(y, rows[i], column)))


@kernel
def _contiguous(matrix: Array) -> Array:
    """numba's `ascontiguousarray` is several times slower."""
    copy: Array = np.empty(matrix.shape, float32)
    for row in range(len(copy)):
        for column in range(copy.shape[1]):
            copy[row, column] = matrix[row, column]
    return copy


@kernel
def _product(x: Array, weight: Array, out: Array) -> None:
    """out ← x @ weight. For a few columns, BLAS's copy of x would cost more than the product."""
    if out.shape[1] > 4:
        np.dot(x, weight, out)
        return
    columns = _contiguous(weight.T)
    for row in range(len(x)):
        for o in range(len(columns)):
            total = float32(0)
            for k in range(x.shape[1]):
                total += x[row, k] * columns[o, k]
            out[row, o] = total


@kernel
def _finish(bias: Array, activation: int, y: Array, out: Array) -> None:
    """What `_tiled` does beyond the product, for when BLAS has made that."""
    for row in range(len(out)):
        for o in range(out.shape[1]):
            out[row, o] = through(activation, out[row, o] + bias[0, o], y[row, o])


@kernel
def _column_sums(grad: Array, out: Array) -> None:
    out[:], whole = 0, out.size - out.size % LANES
    for column in range(0, whole, LANES):
        lanes = load(out, 0, column)
        for row in range(len(grad)):
            lanes = lanes + load(grad, row, column)
        store(out, 0, column, lanes)
    for column in range(whole, out.size):
        out[0, column] = grad[:, column].sum()


@kernel
def _input_grad(grad: Array, weight: Array, zeros: Array, back: int, x: Array, out: Array) -> None:
    """out ← grad @ weight.T, taken back through the activation that gave x."""
    if weight.size <= TILED_WEIGHTS and x.shape[1] >= LANES:
        _tiled(grad, _contiguous(weight.T), zeros, back, x, out)
    else:
        np.dot(grad, weight.T, out)
        if back != LINEAR:
            _finish(zeros, back, x, out)


@kernel
def _weight_grad(x: Array, grad: Array, zeros: Array, out: Array) -> None:
    """out ← x.T @ grad."""
    inputs, outputs = out.shape
    if out.size > TILED_WEIGHTS or max(inputs, outputs) < LANES:
        np.dot(x.T, grad, out)
    elif outputs >= LANES:
        _tiled(x.T, grad, zeros, LINEAR, out, out)
    else:
        flipped = np.empty((outputs, inputs), float32)
        _tiled(grad.T, x, zeros, LINEAR, flipped, flipped)
        for i in range(inputs):
            for o in range(outputs):
                out[i, o] = flipped[o, i]


@kernel
def forward(values: Arrays, weights: Arrays, biases: Arrays, activations: Array) -> None:
    """values[i + 1] `[S, B, O]` ← f(values[i] @ weights[i] + biases[i]), layer after layer."""
    for s in range(len(values[0])):
        for i in range(len(weights)):
            x, weight, bias, y = values[i][s], weights[i][s], biases[i][s : s + 1], values[i + 1][s]
            if weight.shape != (x.shape[1], y.shape[1]):
                raise ValueError("a weight does not fit the layer before it, or its bias")
            if weight.size <= TILED_WEIGHTS and y.shape[1] >= LANES:
                _tiled(x, weight, bias, activations[i], y, y)
            else:
                _product(x, weight, y)
                _finish(bias, activations[i], y, y)


@kernel
def backward(
    outer: Array, values: Arrays, weights: Arrays, activations: Array,
    x_grad: Array, weight_grads: Arrays, bias_grads: Arrays,
) -> None:  # fmt: skip
    """The gradients of `forward`'s inputs, from the last value's. One with no rows is unwanted."""
    grads = [np.empty(y.shape[1:], float32) for y in values[1:]]
    zeros = np.zeros((1, max([y.shape[2] for y in values])), float32)
    for s in range(len(outer)):
        last, given, y = grads[-1].reshape(-1), outer[s].reshape(-1), values[-1][s].reshape(-1)
        for n in range(len(last)):
            last[n] = through(-activations[-1], given[n], y[n])
        for i in range(len(weights) - 1, -1, -1):
            x, weight, grad = values[i][s], weights[i][s], grads[i]
            # First, since it reads x in order, and so leaves it in the cache.
            if i:
                _input_grad(grad, weight, zeros, -activations[i - 1], x, grads[i - 1])
            elif len(x_grad):
                _input_grad(grad, weight, zeros, LINEAR, x, x_grad[s])
            if len(weight_grads[i]):
                _weight_grad(x, grad, zeros, weight_grads[i][s])
            _column_sums(grad, bias_grads[i][s : s + 1])
