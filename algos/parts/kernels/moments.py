"""Running means and variances, in one call where torch needs a dozen."""

import math

import numpy as np
from numpy import float32

from algos.parts.kernels import Array, kernel


@kernel
def updated_moments(
    rows: Array, mean: Array, variance: Array, count: int, eps: float
) -> tuple[Array, Array, Array, Array]:
    """The mean, variance, shift and scale `[S, 1, …]` after `rows` `[S, B, F]`, `count` in all."""
    mean, variance = mean.copy(), variance.copy()
    shift, scale = np.empty(mean.shape, float32), np.empty(mean.shape, float32)
    seeds, batch, features = rows.shape
    for s in range(seeds):
        for f in range(features):
            at = s * features + f
            old, change, spread = mean.flat[at], 0.0, 0.0
            for b in range(batch):
                change += rows[s, b, f] - old
            new = old + change / count
            for b in range(batch):
                spread += (rows[s, b, f] - old) * (rows[s, b, f] - new)
            variance.flat[at] += (spread - batch * variance.flat[at]) / count
            mean.flat[at] = shift.flat[at] = new
            scale.flat[at] = 1 / math.sqrt(variance.flat[at] + eps)
    return mean, variance, shift, scale
