"""Chains of linear layers, one seed at a time, while its data is in the cache."""

from typing import Any

import numpy as np
from numpy import float32, uint64

from algos.parts.kernels import Array, inlined, kernel
from algos.parts.kernels.activations import LINEAR, through
from algos.parts.kernels.lanes import LANES, SQUARE, flip, load, prefetch, store
from algos.parts.kernels.memory import matrix_at

TILED_WEIGHTS = 128 * 128
"""A layer with more is left to BLAS, which first rearranges it to suit the cache."""
TILED_OUTPUTS = 64
"""With no more outputs than this, even a large layer's input gradient is faster in tiles."""


@inlined
def _tile(a: Array, b: Array, rows: Any, count: int, column: int, start: Any) -> Any:
    """start + a[rows] @ b[:, column : column + LANES], for the first 4 or all 6 of `rows`."""
    r0, r1, r2, r3, r4, r5 = rows
    s0 = s1 = s2 = s3 = s4 = s5 = start
    for k in range(len(b)):
        lanes = load(b, k, column)
        s0, s1 = s0 + a[r0, k] * lanes, s1 + a[r1, k] * lanes
        s2, s3 = s2 + a[r2, k] * lanes, s3 + a[r3, k] * lanes
        if count == 6:
            s4, s5 = s4 + a[r4, k] * lanes, s5 + a[r5, k] * lanes
    return s0, s1, s2, s3, s4, s5


@inlined
def _band(
    a: Array, b: Array, bias: Array, activation: int, y: Array, out: Array, r: int, count: int
) -> None:
    """`_tiled`, for `count` rows from row r."""
    last, width = len(out) - 1, out.shape[1]
    rows = (
        uint64(r), uint64(min(r + 1, last)), uint64(min(r + 2, last)),
        uint64(min(r + 3, last)), uint64(min(r + 4, last)), uint64(min(r + 5, last)),
    )  # fmt: skip
    for start in range(0, width, LANES):
        column = min(start, width - LANES)
        if len(b) >= LANES:  # The product then takes long enough to hide a wait for memory.
            for i in range(count):
                prefetch(y, rows[i], column)
                prefetch(out, rows[i], column)
        sums = _tile(a, b, rows, count, column, load(bias, 0, column))
        for i in range(count):
            store(out, rows[i], column, through(activation, sums[i], load(y, rows[i], column)))


@kernel
def _tiled(a: Array, b: Array, bias: Array, activation: int, y: Array, out: Array) -> None:
    """out ← `through`(a @ b + bias), for at least LANES columns. Tiles overlap at the edges."""
    for r in range(0, len(out), 6):  # Six rows fill AVX2's registers.
        if len(out) - r > 4:
            _band(a, b, bias, activation, y, out, r, 6)
        else:
            _band(a, b, bias, activation, y, out, r, 4)


@kernel
def _transposed(matrix: Array, spare: int) -> Array:
    """matrix.T in contiguous memory, with `spare` columns more. numba's own copy is far slower."""
    rows, columns = matrix.shape
    out: Array = np.empty((columns, rows + spare), float32)
    if min(rows, columns) < SQUARE:
        for column in range(columns):
            for row in range(rows):
                out[column, row] = matrix[row, column]
        return out
    for row in range(0, rows, SQUARE):
        for column in range(0, columns, SQUARE):
            flip(matrix, min(row, rows - SQUARE), min(column, columns - SQUARE), out)
    return out


@kernel
def _product(x: Array, weight: Array, out: Array) -> None:
    """out ← x @ weight. For a few columns, BLAS's copy of x would cost more than the product."""
    if out.shape[1] > 4:
        np.dot(x, weight, out)
        return
    columns = _transposed(weight, 0)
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
    for first in range(0, len(grad), SQUARE):  # In bands, so that the columns' sums overlap.
        for column in range(0, whole, LANES):
            lanes = load(out, 0, column)
            for row in range(first, min(first + SQUARE, len(grad))):
                lanes = lanes + load(grad, row, column)
            store(out, 0, column, lanes)
    for column in range(whole, out.size):
        out[0, column] = grad[:, column].sum()


@kernel
def _input_grad(grad: Array, weight: Array, zeros: Array, back: int, x: Array, out: Array) -> None:
    """out ← grad @ weight.T, taken back through the activation that gave x."""
    inputs, outputs = weight.shape
    is_narrow = outputs <= TILED_OUTPUTS and len(grad) >= LANES
    if inputs >= LANES and (weight.size <= TILED_WEIGHTS or is_narrow):
        # The spare columns keep rows whose length is a power of two out of one set of the cache.
        _tiled(grad, _transposed(weight, LANES), zeros, back, x, out)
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


@inlined
def _parts(row: Array, batch: int, widths: Array) -> list[Array]:
    """`row` cut into a matrix `[batch, width]` for each width."""
    parts, start = [], 0
    for width in widths:
        parts.append(row[start : start + batch * width].reshape(batch, width))
        start += batch * width
    return parts


@kernel
def forward(x: Array, y: Array, hidden: Array, layers: Array, weights: Array) -> None:
    """y `[S, B, O]` ← the last layer's output. `hidden` takes the other layers', a row a seed.

    It has one row only if no backward pass follows. `layers` `[2, L]` has each layer's width and
    activation, and `weights` the addresses of its weight and bias.
    """
    (seeds, batch, _), widths, activations = x.shape, layers[0], layers[1]
    for s in range(seeds):
        below, values = x[s], _parts(hidden[s % len(hidden)], batch, widths[:-1])
        for i in range(len(widths)):
            out = values[i] if i < len(values) else y[s]
            weight = matrix_at(weights[2 * i], s, below.shape[1], widths[i])
            bias = matrix_at(weights[2 * i + 1], s, 1, widths[i])
            if weight.size <= TILED_WEIGHTS and widths[i] >= LANES:
                _tiled(below, weight, bias, activations[i], out, out)
            else:
                _product(below, weight, out)
                _finish(bias, activations[i], out, out)
            below = out


@kernel
def backward(
    outer: Array, x: Array, y: Array, hidden: Array, layers: Array, weights: Array, wanted: Array
) -> None:
    """From the gradient of y, write those of x and the weights to the addresses that are not 0."""
    (seeds, batch, _), widths, activations = x.shape, layers[0], layers[1]
    grads = _parts(np.empty(batch * widths.sum(), float32), batch, widths)
    zeros = np.zeros((1, max(x.shape[2], widths.max())), float32)
    for s in range(seeds - 1, -1, -1):  # The last seeds' values are still in the cache.
        last, given, top = grads[-1].reshape(-1), outer[s].reshape(-1), y[s].reshape(-1)
        for n in range(len(last)):
            last[n] = through(-activations[-1], given[n], top[n])
        values = _parts(hidden[s], batch, widths[:-1])
        for i in range(len(widths) - 1, -1, -1):
            below, grad = values[i - 1] if i else x[s], grads[i]
            inputs, outputs = below.shape[1], widths[i]
            weight = matrix_at(weights[2 * i], s, inputs, outputs)
            # First, since it reads its input in order, and so leaves it in the cache.
            if i:
                _input_grad(grad, weight, zeros, -activations[i - 1], below, grads[i - 1])
            elif wanted[0]:
                x_grad = matrix_at(wanted[0], s, batch, inputs)
                _input_grad(grad, weight, zeros, LINEAR, below, x_grad)
            if wanted[2 * i + 1]:
                _weight_grad(below, grad, zeros, matrix_at(wanted[2 * i + 1], s, inputs, outputs))
            if wanted[2 * i + 2]:
                _column_sums(grad, matrix_at(wanted[2 * i + 2], s, 1, outputs))
