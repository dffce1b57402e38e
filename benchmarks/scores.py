"""Compares Cohort's final scores with Stable-Baselines3's, over many seeds of each.

python -m benchmarks.scores [W1 W2 … MinAtar] [--seeds 40] [--first-seed 1000]

Nothing is timed, so the machine need not be idle.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy import stats

from bench.execution.local_pool import WORKER_ENVIRONMENT
from benchmarks import with_cohort, with_sb3
from benchmarks.workloads import WORKLOADS


def summary(scores: list[float]) -> str:
    """The mean with its 95% t interval, the median, and every score."""
    low, high = stats.ttest_1samp(scores, 0).confidence_interval()
    return (
        f"mean {np.mean(scores):.2f} ({low:.2f} to {high:.2f}), median {np.median(scores):.2f}\n"
        f"    {' '.join(f'{score:.5g}' for score in sorted(scores))}"
    )


def contrast(ours: list[float], theirs: list[float]) -> str:
    """Scores are skewed and have a ceiling, so a test of ranks goes with the test of means."""
    welch = stats.ttest_ind(ours, theirs, equal_var=False)
    low, high = welch.confidence_interval()
    return (
        f"{np.mean(ours) - np.mean(theirs):+.2f} ({low:+.2f} to {high:+.2f}), "
        f"Welch p = {welch.pvalue:.2g}, "
        f"Mann-Whitney p = {stats.mannwhitneyu(ours, theirs).pvalue:.2g}"
    )


def compare(name: str, seeds: range) -> None:
    ours = with_cohort.final_scores(WORKLOADS[name], seeds)
    print(f"{name} Cohort: {summary(ours)}")
    theirs = with_sb3.final_scores(WORKLOADS[name], seeds)
    print(f"{name} Stable-Baselines3: {summary(theirs)}")
    print(f"{name} difference: {contrast(ours, theirs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--seeds", type=int, default=40, help="of each library")
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    if set(options.workloads) - set(WORKLOADS):
        parser.error(f"the workloads are {', '.join(WORKLOADS)}")
    if options.seeds < 2 or options.first_seed < 0:
        parser.error("--seeds is at least 2, and --first-seed at least 0")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    os.environ.update(WORKER_ENVIRONMENT)  # BLAS reads its thread count as a process starts.
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        for name in options.workloads:
            worker.submit(compare, name, seeds).result()


if __name__ == "__main__":
    main()
