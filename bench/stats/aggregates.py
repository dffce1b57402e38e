"""One algorithm's scores over many tasks, as Agarwal et al. 2021 define them.

Each function returns replicates, which `estimate` or `band` turn into a value and an interval.
"""

from collections.abc import Callable

import numpy as np

from bench.stats.bootstrap import Floats, Sample


def iqm(sample: Sample) -> Floats:
    """The mean of all n runs, without the lowest and the highest ⌊n/4⌋."""
    scores, weights = sample.pooled()
    if scores.ndim == 1:
        return middle_mean(scores, weights, len(scores))
    return np.stack([middle_mean(column, weights, len(column)) for column in scores.T], axis=1)


def mean(sample: Sample) -> Floats:
    """The mean of the tasks' means."""
    return np.asarray(np.mean(_task_means(sample), axis=0))


def median(sample: Sample) -> Floats:
    """The median of the tasks' means."""
    return np.asarray(np.median(_task_means(sample), axis=0))


def optimality_gap(sample: Sample) -> Floats:
    """How far a run falls short of 1, on average. A score above 1 counts as 1."""
    scores, weights = sample.pooled()
    return weights @ np.maximum(1 - scores, 0)


def profile(sample: Sample, thresholds: Floats) -> Floats:
    """For each threshold, the share of runs that score strictly above it."""
    scores, weights = sample.pooled()
    return np.asarray(weights @ (scores[:, None] > thresholds).astype(float))


METRICS: dict[str, Callable[[Sample], Floats]] = {
    "iqm": iqm,
    "mean": mean,
    "median": median,
    "optimality_gap": optimality_gap,
}


def middle_mean(scores: Floats, weights: Floats, runs: int) -> Floats:
    """For each row of weights, the mean that is left when ⌊runs/4⌋/runs is cut from each end."""
    order, cut = np.argsort(scores, kind="stable"), (runs // 4) / runs
    below = np.cumsum(weights.T[order], axis=0).clip(cut, 1 - cut)
    kept = np.diff(below, axis=0, prepend=cut)
    # The rounding of the running sum must not give a huge outlier a tiny weight.
    kept[kept < 1e-12] = 0
    return np.asarray(scores[order] @ kept / kept.sum(axis=0))


def _task_means(sample: Sample) -> list[Floats]:
    return [sample.weights[task] @ runs for task, runs in sample.scores.items()]
