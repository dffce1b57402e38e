import numpy as np
import pytest
from scipy import stats

from bench.stats.bootstrap import Sample, estimate
from bench.stats.contrasts import difference, permutation_p_value, probability_of_improvement
from benchmarks import coverage


def pair(x, y):
    return [Sample(dict(zip("abcdefghi", t, strict=False)), n) for t, n in ((x, "x"), (y, "y"))]


def test_ties_count_half():
    assert probability_of_improvement(*pair([[1, 2]], [[2, 3]]))[0] == pytest.approx(0.125)


def test_improvement_is_the_mann_whitney_statistic_averaged_over_tasks():
    rng = np.random.default_rng(1)
    x, y = ([rng.integers(5, size=size) for size in sizes] for sizes in ((3, 8), (6, 2)))
    chances = [
        stats.mannwhitneyu(a, b).statistic / a.size / b.size for a, b in zip(x, y, strict=True)
    ]
    value, low, high = estimate(probability_of_improvement(*pair(x, y)))
    assert value == pytest.approx(np.mean(chances))
    assert low < value < high


def test_the_p_value_matches_an_exact_permutation_test():
    x, y = [0.9, 0.7, 0.4, 0.8, 0.65], [0.1, 0.5, 0.6, 0.3]

    def gap(a, b):
        return abs(stats.trim_mean(a, 0.25) - stats.trim_mean(b, 0.25))

    exact = stats.permutation_test((x, y), gap, alternative="greater").pvalue
    assert permutation_p_value(*pair([x], [y])) == pytest.approx(exact, abs=0.015)


def test_runs_are_permuted_within_their_task():
    x = [offset + np.linspace(0.6, 1, 5) for offset in (0, 100, 200)]
    assert difference(*pair(x, [runs - 0.6 for runs in x])).is_clear


def test_three_seeds_of_one_task_prove_nothing():
    gap = difference(*pair([[10, 11, 12]], [[0, 1, 2]]))
    assert gap.estimate.low > 0
    assert gap.p_value == pytest.approx(2 / 20, abs=0.02)
    assert not gap.is_clear


def test_one_seed_of_either_side_leaves_no_interval():
    gap = difference(*pair([[5, 6, 7]] * 9, [[0]] * 9))
    assert np.isnan(gap.estimate.low)
    assert not gap.is_clear


def test_intervals_mostly_hold_the_truth_and_noise_seldom_wins():
    *covered, _, false_leads = coverage.rates(coverage.TASKS[:2], seeds=10, experiments=100)
    assert min(covered) > 0.8
    assert false_leads < 0.12
