"""Shipped results that stand in for a baseline's cohorts."""

from collections.abc import Collection, Sequence

from bench.store.inventory import pair_of
from bench.store.result import Heading
from bench.store.selection import Run, current_runs
from bench.store.shipped import shipped_results


class Shipped:
    """Those of some baselines, matched by label and protocol alone."""

    def __init__(self, labels: Collection[str]) -> None:
        self._labels = labels

    def runs_for(self, heading: Heading, seeds: Sequence[int]) -> list[Run] | None:
        """The runs that stand in for a cohort, while the comparison needs all of `seeds`.

        Once they run out, they can be pooled with new ones only if they are of the same revision.
        """
        found = shipped_results(heading.env, heading.algo) if heading.algo in self._labels else []
        runs = {
            run.seed: run
            for run in current_runs(found)
            if run.status != "failed" and pair_of(run.result) == pair_of(heading)
        }
        is_same = all(run.result.revision == heading.revision for run in runs.values())
        if runs.keys() >= set(heading.seeds if is_same else seeds):
            return [runs[seed] for seed in heading.seeds]
        return None
