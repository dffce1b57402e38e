"""Random draws for compiled environments, from an RNG inside each one's state.

The RNG is SplitMix64. Its state is one integer, which is saved with the environment's.
"""

import math
from typing import Any

import numpy as np

from envs.jit import compiled


@compiled
def uniform(s: Any, low: float = 0.0, high: float = 1.0) -> float:
    """A real number in [low, high)."""
    s.rng += np.uint64(0x9E3779B97F4A7C15)
    bits = (s.rng ^ (s.rng >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return low + (high - low) * float(bits >> np.uint64(11)) / 2.0**53


@compiled
def integer(s: Any, count: int) -> int:
    """One of 0 to count − 1."""
    return int(uniform(s) * count)


@compiled
def normal(s: Any) -> float:
    """A standard normal number, by Box-Muller."""
    return math.sqrt(-2.0 * math.log(1.0 - uniform(s))) * math.cos(2.0 * math.pi * uniform(s))


@compiled
def weighted(s: Any, probabilities: Any) -> int:
    """An index, drawn with the given probabilities."""
    left = uniform(s)
    chosen = 0
    for index in range(len(probabilities)):
        if probabilities[index] > 0 and left >= 0:
            chosen = index
            left -= probabilities[index]
    return chosen
