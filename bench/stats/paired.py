"""Changes between two rows that were trained on the same seeds."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from bench.stats.bootstrap import Estimate, Floats

LEVEL = 0.05
FEWEST_SEEDS = 3
"""With fewer, equal changes happen too easily by chance, and would give an interval of no width."""


def paired_change(changes: Floats) -> tuple[Estimate, float]:
    """The mean change with its t-interval, and the p-value of there being none."""
    mean, count = float(changes.mean()), len(changes)
    if count < FEWEST_SEEDS:
        return Estimate(mean, math.nan, math.nan), 1.0
    error = float(changes.std(ddof=1)) / math.sqrt(count)
    half_width = error * float(special.stdtrit(count - 1, 1 - LEVEL / 2))
    t = abs(mean) / error if error else math.inf if mean else 0.0
    return Estimate(mean, mean - half_width, mean + half_width), 2 * float(
        special.stdtr(count - 1, -t)
    )


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which tests are significant by Holm's method, at a family-wise error rate of `LEVEL`."""
    significant = [False] * len(p_values)
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] > LEVEL / (len(p_values) - rank):
            break
        significant[index] = True
    return significant
