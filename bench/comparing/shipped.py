"""Shipped results that stand in for a baseline's cohorts."""

from collections.abc import Collection, Sequence
from functools import cache

from bench.store.inventory import pair_of
from bench.store.result import Heading, Result
from bench.store.selection import Run, current_runs
from bench.store.shipped import shipped_results


class Shipped:
    """Those of some baselines, unless the plan has found them outdated."""

    def __init__(self, labels: Collection[str]) -> None:
        self._labels, self._read = labels, cache(shipped_results)

    def runs_for(self, heading: Heading, seeds: Sequence[int]) -> list[Run] | None:
        """The runs that stand in for a cohort, while the comparison needs all of `seeds`.

        Once they run out, they can be pooled with new ones only if they are of the same code.
        """
        if heading.algo not in self._labels or self.why_outdated(heading):
            return None
        found = [r for r in self._read(heading.env, heading.algo) if pair_of(r) == pair_of(heading)]
        current = current_runs(_as_revision_of(heading, result) for result in found)
        runs = {run.seed: run for run in current if run.status != "failed"}
        is_same = all(run.result.revision == heading.revision for run in runs.values())
        if runs.keys() >= set(heading.seeds if is_same else seeds):
            return [runs[seed] for seed in heading.seeds]
        return None

    def why_outdated(self, heading: Heading) -> str | None:
        is_wanted = heading.algo in self._labels
        return (heading.outdated_baselines or {}).get(heading.algo) if is_wanted else None


def _as_revision_of(heading: Heading, result: Result) -> Result:
    """Its records agree with the heading's, but another machine may have named them otherwise."""
    if (result.settings, result.code) != (heading.settings, heading.code):
        return result
    records = {"task_record": heading.task_record, "algo_record": heading.algo_record}
    return result.model_copy(update=records)
