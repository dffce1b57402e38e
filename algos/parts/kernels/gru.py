"""A GRU along whole sequences, one seed at a time, while its data is in the cache."""

import numpy as np
from numpy import float32

from algos.parts.kernels import Array, kernel
from algos.parts.kernels.activations import ONE, ZERO, tanh

_HALF = float32(0.5)


@kernel
def forward(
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
                    old[b, w] = ZERO if wipe else source[w]
            np.dot(old, weight[s], own)
            for b in range(rows):
                for gate in range(2):
                    at, out = gate * width, gates[s, t, gate, b]
                    x, h, c = drive[s, b, t, at:], own[b, at:], bias[s, at:]
                    for w in range(width):
                        out[w] = _HALF + _HALF * tanh(_HALF * (x[w] + h[w] + c[w]))
                reset, keep = gates[s, t, 0, b], gates[s, t, 1, b]
                new, held = gates[s, t, 2, b], gates[s, t, 3, b]
                x, h, c = drive[s, b, t, 2 * width :], own[b, 2 * width :], bias[s, 2 * width :]
                for w in range(width):
                    held[w] = h[w] + c[w]
                for w in range(width):
                    new[w] = tanh(x[w] + reset[w] * held[w])
                for w in range(width):
                    memories[s, b, t, w] = new[w] + keep[w] * (old[b, w] - new[w])


@kernel
def backward(
    grad: Array, weight: Array, first: Array, before: Array, gates: Array,
    drive_grad: Array, weight_grad: Array, bias_grad: Array, memory_grad: Array,
) -> None:  # fmt: skip
    """The gradients of `forward`'s inputs, from that of its memories."""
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
                    to_new[w] = outer[w] * (ONE - keep[w]) * (ONE - new[w] * new[w])
                for w in range(width):
                    to_keep[w] = outer[w] * (old[w] - new[w]) * keep[w] * (ONE - keep[w])
                for w in range(width):
                    x[w] = to_new[w] * held[w] * reset[w] * (ONE - reset[w])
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
                    carried[b, w] = ZERO if first[s, b, t] else onward
        np.dot(before[s].reshape(-1, width).T, inner.reshape(-1, 3 * width), weight_grad[s])
