"""Which stored seeds count: those of the newest revision, each of them once."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from bench.store.records import Record, agree
from bench.store.result import Result, RunKey

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Run(NamedTuple):
    """One seed of one result."""

    result: Result
    seed: int

    @property
    def row(self) -> int:
        """Its row in the result's curves."""
        return self.result.seeds.index(self.seed)

    @property
    def status(self) -> str:
        if self.result.error is not None:
            return "failed"
        return "diverged" if self.seed in self.result.diverged else "done"


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def current_runs(results: Iterable[Result]) -> list[Run]:
    """For each algorithm, task and protocol, the seeds of the revision that was used last."""
    groups = defaultdict(list)
    for result in on_current_tasks(results):
        groups[result.env, result.algo, result.protocol.id].append(result)
    runs = []
    for _, group in sorted(groups.items()):
        newest = group[0]
        same_code = [r for r in group if (r.settings, r.code) == (newest.settings, newest.code)]
        revision = _agreeing(same_code, lambda result: result.algo_record)
        # Of two copies of a seed, the later in this order counts.
        revision.sort(
            key=lambda r: (r.error is None, r.series == newest.series, len(r.seeds), r.created)
        )
        by_seed = {seed: result for result in revision for seed in result.seeds}
        runs += [Run(by_seed[seed], seed) for seed in sorted(by_seed)]
    return runs


def on_current_tasks(results: Iterable[Result]) -> list[Result]:
    """Those whose task behaved as it did when it was last used. The last used come first."""
    by_task = defaultdict(list)
    for result in sorted(results, key=lambda r: (r.last_used, r.series), reverse=True):
        by_task[result.task_key].append(result)
    kept = []
    for group in by_task.values():
        recorded = [result for result in group if result.task_record is not None]
        current = _agreeing(recorded, lambda result: result.task_record)
        ids = set(map(id, current))
        kept += [
            result
            for result in group
            if id(result) in ids
            or (result.task_record is None and all(same_random_score(result, r) for r in current))
        ]
    return kept


def same_random_score(one: Result, other: Result) -> bool:
    """The only sign of its task's behaviour that a result without a record has."""
    ours, theirs = one.scale.random, other.scale.random
    return ours is None or theirs is None or math.isclose(ours, theirs, rel_tol=1e-5)


def _agreeing(
    results: Sequence[Result], record_of: Callable[[Result], Record | None]
) -> list[Result]:
    """The first result, and those whose records agree with all that were taken before them."""
    if not results:
        return []
    kept, known = [], record_of(results[0])
    for result in results:
        if agree(known, record := record_of(result)):
            kept.append(result)
            if known and record and record.inputs:
                known = known.model_copy(update={"inputs": known.inputs | record.inputs})
    return kept


def runs_of(run_keys: Iterable[RunKey], results: Iterable[Result]) -> list[Run]:
    """The seeds that these cohorts ask for. A reused result may hold more."""
    asked = {(run_key.series, seed) for run_key in run_keys for seed in run_key.seeds}
    return [run for run in current_runs(results) if (run.result.series, run.seed) in asked]
