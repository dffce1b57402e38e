"""Shipped results that stand in for a baseline's cohorts."""

from collections.abc import Collection, Sequence
from functools import cache

from bench.store.baselines import shipped_results
from bench.store.inventory import pair_of
from bench.store.result import Result, RunKey
from bench.store.selection import Run, current_runs


class Shipped:
    """Those of some baselines, unless the plan has found them outdated."""

    def __init__(self, labels: Collection[str]) -> None:
        self._labels, self._read = labels, cache(shipped_results)

    def runs_for(self, run_key: RunKey, seeds: Sequence[int]) -> list[Run] | None:
        """The runs that stand in for a cohort, while the comparison needs all of `seeds`.

        Once they run out, they can be pooled with new ones only if they are of the same code.
        """
        if run_key.algo not in self._labels or self.why_outdated(run_key):
            return None
        found = [r for r in self._read(run_key.env, run_key.algo) if pair_of(r) == pair_of(run_key)]
        current = current_runs(_as_revision_of(run_key, result) for result in found)
        runs = {run.seed: run for run in current if run.status != "failed"}
        is_same = all(run.result.revision == run_key.revision for run in runs.values())
        if runs.keys() >= set(run_key.seeds if is_same else seeds):
            return [runs[seed] for seed in run_key.seeds]
        return None

    def why_outdated(self, run_key: RunKey) -> str | None:
        is_wanted = run_key.algo in self._labels
        return (run_key.outdated_baselines or {}).get(run_key.algo) if is_wanted else None


def _as_revision_of(run_key: RunKey, result: Result) -> Result:
    """Its records agree with the run key's, but another machine may have named them otherwise."""
    if (result.settings, result.code) != (run_key.settings, run_key.code):
        return result
    records = {"task_record": run_key.task_record, "algo_record": run_key.algo_record}
    return result.model_copy(update=records)
