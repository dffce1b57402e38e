"""Two algorithms on the same tasks: is one better, and could that be noise?"""

from typing import NamedTuple

import numpy as np

from bench.stats.aggregates import iqm, middle_mean
from bench.stats.bootstrap import CONFIDENCE, Estimate, Floats, Sample, estimate, generator


class Difference(NamedTuple):
    """By how much one IQM exceeds another."""

    estimate: Estimate
    p_value: float

    @property
    def is_clear(self) -> bool:
        """With few seeds the interval alone gives false positives, so the test must agree."""
        excludes_zero = self.estimate.low > 0 or self.estimate.high < 0
        return excludes_zero and self.p_value <= 1 - CONFIDENCE


def difference(x: Sample, y: Sample) -> Difference:
    return Difference(estimate(iqm(x) - iqm(y)), permutation_p_value(x, y))


def probability_of_improvement(x: Sample, y: Sample) -> Floats:
    """Replicates of the probability that a run of x beats one of y on a task. Ties count ½."""
    by_task = []
    for task, ours in x.scores.items():
        wins = (np.sign(ours[:, None] - y.scores[task]) + 1) / 2
        by_task.append(np.einsum("ij,ij->i", x.weights[task] @ wins, y.weights[task]))
    return np.asarray(np.mean(by_task, axis=0))


def permutation_p_value(x: Sample, y: Sample) -> float:
    """How often the IQMs differ as much, either way, when each task's runs are permuted."""
    scores, of_x, of_y = [], [], []
    for task, ours in x.scores.items():
        theirs = y.scores[task]
        is_x = np.tile(np.arange(len(ours) + len(theirs)) < len(ours), (1 + x.resamples, 1))
        is_x[1:] = generator(x.name, y.name, task).permuted(is_x[1:], axis=1)
        scores += [ours, theirs]
        of_x.append(is_x / len(ours))
        of_y.append(~is_x / len(theirs))
    pool = np.concatenate(scores)
    first, second = (
        middle_mean(pool, np.hstack(weights) / len(weights), sum(map(len, sample.scores.values())))
        for weights, sample in ((of_x, x), (of_y, y))
    )
    gaps = np.abs(first - second)
    rounding = 1e-9 * (abs(first[0]) + abs(second[0]))
    return float(np.mean(gaps >= gaps[0] - rounding))
