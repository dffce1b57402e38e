"""Published results, and whether ours match them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from bench.stats.bootstrap import Estimate

SUITE = "published"
METRIC = "train_return_last_100"


class Published(NamedTuple):
    """A mean and a standard deviation across seeds."""

    mean: float
    deviation: float
    steps: int = 500_000
    seeds: int = 3


CLEANRL = {
    ("cleanrl-cartpole", "ppo"): Published(490.04, 6.12),
    ("cleanrl-cartpole", "dqn"): Published(488.69, 16.11),
    ("cleanrl-cartpole", "c51"): Published(481.20, 20.53),
    ("cleanrl-cartpole", "pqn"): Published(495.13, 6.89),
    ("cleanrl-acrobot", "ppo"): Published(-86.36, 1.32),
    ("cleanrl-acrobot", "dqn"): Published(-91.54, 7.20),
    ("cleanrl-acrobot", "c51"): Published(-87.70, 5.52),
    ("cleanrl-acrobot", "pqn"): Published(-95.63, 5.73),
    ("cleanrl-mountaincar", "ppo"): Published(-200.00, 0.00),
    ("cleanrl-mountaincar", "dqn"): Published(-194.95, 8.48),
    ("cleanrl-mountaincar", "c51"): Published(-166.38, 27.94),
    ("cleanrl-mountaincar", "pqn"): Published(-200.00, 0.00),
    ("cleanrl-halfcheetah", "ppo"): Published(1442.64, 46.03, 1_000_000),
    ("cleanrl-hopper", "ppo"): Published(2382.86, 271.74, 1_000_000),
    ("cleanrl-invertedpendulum", "ppo"): Published(963.09, 22.20, 1_000_000),
}
"""The last 100 training episodes, from `docs/benchmark/` of vwxyzjn/cleanrl at fe8d8a0."""


def difference(ours: Sequence[float], theirs: Published) -> Estimate:
    """Our mean less theirs, with Welch's 95% confidence interval, which allows for both spreads."""
    gap = float(np.mean(ours)) - theirs.mean
    if len(ours) < 2:
        return Estimate(gap, math.nan, math.nan)
    a, b = float(np.var(ours, ddof=1)) / len(ours), theirs.deviation**2 / theirs.seeds
    if a + b == 0:
        return Estimate(gap, gap, gap)
    freedom = (a + b) ** 2 / (a**2 / (len(ours) - 1) + b**2 / (theirs.seeds - 1))
    half_width = float(stats.t.ppf(0.975, freedom)) * math.sqrt(a + b)
    return Estimate(gap, gap - half_width, gap + half_width)


def verdict(gap: Estimate) -> str:
    if math.isnan(gap.low):
        return "too few seeds"
    return "missed" if gap.high < 0 else "beaten" if gap.low > 0 else "matched"
