"""A convolution for small screens. They are mostly empty, so it visits only non-zero pixels."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32, uint64

from algos.parts.kernels import Array, inlined, kernel
from algos.parts.kernels.activations import RELU, through
from algos.parts.kernels.lanes import LANES, load, nonzero_bits, store

FILTERS = LANES


@kernel
def _links(channels: int, height: int, width: int, size: int) -> tuple[Array, Array]:
    """The (tap, output) pairs that pixel p is part of are links[starts[p] : starts[p + 1]]."""
    starts = np.zeros(channels * height * width + 1, np.uint32)
    links, count = np.empty((len(starts) * size * size, 2), np.uint32), 0
    for pixel in range(len(starts) - 1):
        c, h, w = pixel // (height * width), pixel // width % height, pixel % width
        for i in range(max(0, h - height + size), min(size, h + 1)):
            for j in range(max(0, w - width + size), min(size, w + 1)):
                links[count, 0] = (c * size + i) * size + j
                links[count, 1] = (h - i) * (width - size + 1) + w - j
                count += 1
        starts[pixel + 1] = count
    return starts, links


@inlined
def _scatter(pixels: Array, starts: Array, read: Array, of: Array, write: Array, to: Array) -> None:
    """to[write] += pixel · of[read], for each link of each non-zero pixel."""
    for first in range(0, len(pixels), LANES):
        left = len(pixels) - first
        bits = nonzero_bits(pixels, first) if left >= LANES else (1 << left) - 1
        while bits:
            p, bits = uint64(first + trailing_zeros(bits)), bits & (bits - 1)
            if pixels[p]:
                pixel = float32(pixels[p])
                for n in range(starts[p], starts[p + uint64(1)]):
                    store(to, write[n], 0, load(to, write[n], 0) + pixel * load(of, read[n], 0))


@kernel
def forward(image: Array, weight: Array, bias: Array, y: Array) -> None:
    """y `[S, B, H′, W′, F]` ← ReLU of image `[S, B, C, H, W]` under weight `[S, C, K, K, F]`."""
    seeds, batch, channels, height, width = image.shape
    starts, links = _links(channels, height, width, weight.shape[2])
    taps, outputs = links[:, 0], links[:, 1]
    pixels = image.reshape(seeds, batch, len(starts) - 1)
    rows = y.reshape(seeds, batch, y.shape[2] * y.shape[3], FILTERS)
    sums = np.empty(rows.shape[2:], float32)
    for s in range(seeds):
        filters, start = weight[s].reshape(-1, FILTERS), load(bias, s, 0)
        for b in range(batch):
            for n in range(len(sums)):
                store(sums, n, 0, start)
            _scatter(pixels[s, b], starts, taps, filters, outputs, sums)
            out = rows[s, b]
            for n in range(len(sums)):
                store(out, n, 0, through(RELU, load(sums, n, 0), start))


@kernel
def backward(grad: Array, image: Array, y: Array, weight_grad: Array, bias_grad: Array) -> None:
    """Add the gradients of `forward`'s weight and bias, from that of y."""
    seeds, batch, channels, height, width = image.shape
    starts, links = _links(channels, height, width, weight_grad.shape[2])
    taps, outputs = links[:, 0], links[:, 1]
    pixels = image.reshape(seeds, batch, len(starts) - 1)
    shape = seeds, batch, y.shape[2] * y.shape[3], FILTERS
    rows, outer, inner = y.reshape(shape), grad.reshape(shape), np.empty(shape[2:], float32)
    for s in range(seeds):
        filters, total = weight_grad[s].reshape(-1, FILTERS), load(bias_grad, s, 0)
        for b in range(batch):
            given, out = outer[s, b], rows[s, b]
            for n in range(len(inner)):
                lanes = through(-RELU, load(given, n, 0), load(out, n, 0))
                store(inner, n, 0, lanes)
                total = total + lanes
            _scatter(pixels[s, b], starts, outputs, inner, taps, filters)
        store(bias_grad, s, 0, total)
