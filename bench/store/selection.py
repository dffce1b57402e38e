"""Which stored seeds count: those of the newest revision, each of them once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from bench.store.result import Heading, Result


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


def current_runs(results: Iterable[Result]) -> list[Run]:
    """For each algorithm, task and protocol, the seeds of the revision that was used last."""
    groups = defaultdict(list)
    for result in results:
        groups[result.env, result.algo, result.protocol.id].append(result)
    runs = []
    for _, group in sorted(groups.items()):
        newest = max(group, key=lambda result: (result.last_used, result.series))
        revision = [result for result in group if result.revision == newest.revision]
        # Of two copies of a seed, the later in this order counts.
        revision.sort(
            key=lambda r: (r.error is None, r.series == newest.series, len(r.seeds), r.created)
        )
        by_seed = {seed: result for result in revision for seed in result.seeds}
        runs += [Run(by_seed[seed], seed) for seed in sorted(by_seed)]
    return runs


def runs_of(headings: Iterable[Heading], results: Iterable[Result]) -> list[Run]:
    """The seeds that these cohorts ask for. A reused result may hold more."""
    asked = {(heading.series, seed) for heading in headings for seed in heading.seeds}
    return [run for run in current_runs(results) if (run.result.series, run.seed) in asked]
