"""Chains of linear layers and the GRU, one seed at a time, while its data is in the cache."""

from typing import Any, TypeAlias

import numpy as np
from numpy import float32

from algos.parts.kernels import Array, kernel

Arrays: TypeAlias = tuple[Array, ...]

LINEAR, TANH, RELU = range(3)
_NARROW = 4

_ZERO, _HALF, _ONE, _TANH_IS_ONE = float32(0), float32(0.5), float32(1), float32(9)
# tanh x ≈ x·P(x²)/Q(x²), highest power first: its continued fraction, cut after eleven terms.
_P = tuple(float32(c / 13749310575) for c in (1, 2145, 675675, 64324260, 1964187225))
_Q = tuple(float32(c / 13749310575) for c in (66, 45045, 7567560, 413513100, 6547290750))


@kernel
def _tanh(x: Any) -> Any:
    x = _TANH_IS_ONE if x > _TANH_IS_ONE else -_TANH_IS_ONE if x < -_TANH_IS_ONE else x
    x2 = x * x
    above = ((((_P[0] * x2 + _P[1]) * x2 + _P[2]) * x2 + _P[3]) * x2 + _P[4]) * x2 + _ONE
    below = ((((_Q[0] * x2 + _Q[1]) * x2 + _Q[2]) * x2 + _Q[3]) * x2 + _Q[4]) * x2 + _ONE
    y = x * above / below
    return _ONE if y > _ONE else -_ONE if y < -_ONE else y


@kernel
def _layer(x: Array, weight: Array, bias: Array, activation: int, y: Array) -> None:
    np.dot(x, weight, y)
    floor = _ZERO if activation == RELU else float32(-np.inf)
    for b in range(len(y)):
        for o in range(len(bias)):
            z = y[b, o] + bias[o]
            y[b, o] = floor if z < floor else z
    if activation == TANH:
        flat = y.reshape(-1)
        for n in range(len(flat)):
            flat[n] = _tanh(flat[n])


@kernel
def _narrow_product(narrow: Array, wide: Array) -> Array:
    """narrow.T @ wide, four rows at a time. BLAS would spend longer on packing `wide`."""
    out, whole = np.zeros((narrow.shape[1], wide.shape[1]), float32), len(wide) // 4 * 4
    for b in range(0, whole, 4):
        for k in range(len(out)):
            n0, n1, n2, n3 = narrow[b, k], narrow[b + 1, k], narrow[b + 2, k], narrow[b + 3, k]
            w0, w1, w2, w3 = wide[b], wide[b + 1], wide[b + 2], wide[b + 3]
            for w in range(out.shape[1]):
                out[k, w] += n0 * w0[w] + n1 * w1[w] + n2 * w2[w] + n3 * w3[w]
    for b in range(whole, len(wide)):
        for k in range(len(out)):
            for w in range(out.shape[1]):
                out[k, w] += narrow[b, k] * wide[b, w]
    return out


@kernel
def _weight_grad(x: Array, grad: Array, out: Array) -> None:
    inputs, outputs = out.shape
    if min(inputs, outputs) > _NARROW:
        np.dot(x.T, grad, out)
        return
    found = _narrow_product(x, grad) if inputs < outputs else _narrow_product(grad, x)
    for i in range(inputs):
        for o in range(outputs):
            out[i, o] = found[i, o] if inputs < outputs else found[o, i]


@kernel
def _slopes(grad: Array, y: Array, activation: int, bias_grad: Array) -> None:
    """Take `grad` back through the activation, in place."""
    bias_grad[:] = 0
    for b in range(len(y)):
        if activation == TANH:
            for o in range(len(bias_grad)):
                grad[b, o] *= _ONE - y[b, o] * y[b, o]
        elif activation == RELU:
            for o in range(len(bias_grad)):
                grad[b, o] *= float32(y[b, o] > 0)
        for o in range(len(bias_grad)):
            bias_grad[o] += grad[b, o]


@kernel
def forward(values: Arrays, weights: Arrays, biases: Arrays, activations: Array) -> None:
    """values[i + 1] `[S, B, O]` ← f(values[i] @ weights[i] + biases[i]), layer after layer."""
    for s in range(len(values[0])):
        for i in range(len(weights)):
            _layer(values[i][s], weights[i][s], biases[i][s], activations[i], values[i + 1][s])


@kernel
def backward(
    outer: Array, values: Arrays, weights: Arrays, activations: Array,
    x_grad: Array, weight_grads: Arrays, bias_grads: Arrays,
) -> None:  # fmt: skip
    """The gradients of `forward`'s inputs, from the last value's. One with no rows is unwanted."""
    grads = [np.empty(y.shape[1:], float32) for y in values[1:]]
    for s in range(len(outer)):
        last, given = grads[-1].reshape(-1), outer[s].reshape(-1)
        for n in range(len(last)):
            last[n] = given[n]
        for i in range(len(weights) - 1, -1, -1):
            _slopes(grads[i], values[i + 1][s], activations[i], bias_grads[i][s])
            if len(weight_grads[i]):
                _weight_grad(values[i][s], grads[i], weight_grads[i][s])
            if i or len(x_grad):
                np.dot(grads[i], weights[i][s].T, grads[i - 1] if i else x_grad[s])


@kernel
def gru_forward(
    drive: Array, weight: Array, bias: Array, memory: Array, first: Array,
    memories: Array, before: Array, gates: Array,
) -> None:  # fmt: skip
    """A GRU's `memories` `[S, B, T, W]`, from the input's part of its gates `[S, B, T, 3W]`.

    For the backward pass it keeps the memory `before` each step `[S, T, B, W]`, and the `gates`
    `[S, T, 4, B, W]`: reset, keep, the new memory, and the old one's part in that.
    """
    rows, steps, width = memories.shape[1:]
    own = np.empty((rows, 3 * width), float32)
    for s in range(len(drive)):
        for t in range(steps):
            old = before[s, t]
            for b in range(rows):
                source, wipe = memories[s, b, t - 1] if t else memory[s, b], first[s, b, t]
                for w in range(width):
                    old[b, w] = _ZERO if wipe else source[w]
            np.dot(old, weight[s], own)
            for b in range(rows):
                for gate in range(2):
                    at, out = gate * width, gates[s, t, gate, b]
                    x, h, c = drive[s, b, t, at:], own[b, at:], bias[s, at:]
                    for w in range(width):
                        out[w] = _HALF + _HALF * _tanh(_HALF * (x[w] + h[w] + c[w]))
                reset, keep = gates[s, t, 0, b], gates[s, t, 1, b]
                new, held = gates[s, t, 2, b], gates[s, t, 3, b]
                x, h, c = drive[s, b, t, 2 * width :], own[b, 2 * width :], bias[s, 2 * width :]
                for w in range(width):
                    held[w] = h[w] + c[w]
                for w in range(width):
                    new[w] = _tanh(x[w] + reset[w] * held[w])
                for w in range(width):
                    memories[s, b, t, w] = new[w] + keep[w] * (old[b, w] - new[w])


@kernel
def gru_backward(
    grad: Array, weight: Array, first: Array, before: Array, gates: Array,
    drive_grad: Array, weight_grad: Array, bias_grad: Array, memory_grad: Array,
) -> None:  # fmt: skip
    """The gradients of `gru_forward`'s inputs, from that of its memories."""
    rows, steps, width = grad.shape[1:]
    inner, through = np.empty((steps, rows, 3 * width), float32), np.empty((rows, width), float32)
    for s in range(len(grad)):
        carried = memory_grad[s]
        carried[:], bias_grad[s] = 0, 0
        for t in range(steps - 1, -1, -1):
            for b in range(rows):
                reset, keep = gates[s, t, 0, b], gates[s, t, 1, b]
                new, held = gates[s, t, 2, b], gates[s, t, 3, b]
                outer, old, own, x = carried[b], before[s, t, b], inner[t, b], drive_grad[s, b, t]
                to_keep, to_new = x[width:], x[2 * width :]
                for w in range(width):
                    outer[w] += grad[s, b, t, w]
                for w in range(width):
                    to_new[w] = outer[w] * (_ONE - keep[w]) * (_ONE - new[w] * new[w])
                for w in range(width):
                    to_keep[w] = outer[w] * (old[w] - new[w]) * keep[w] * (_ONE - keep[w])
                for w in range(width):
                    x[w] = to_new[w] * held[w] * reset[w] * (_ONE - reset[w])
                for w in range(3 * width):
                    own[w] = x[w]
                to_held = own[2 * width :]
                for w in range(width):
                    to_held[w] *= reset[w]
                for w in range(3 * width):
                    bias_grad[s, w] += own[w]
            np.dot(inner[t], weight[s].T, through)
            for b in range(rows):
                for w in range(width):
                    onward = carried[b, w] * gates[s, t, 1, b, w] + through[b, w]
                    carried[b, w] = _ZERO if first[s, b, t] else onward
        np.dot(before[s].reshape(-1, width).T, inner.reshape(-1, 3 * width), weight_grad[s])
