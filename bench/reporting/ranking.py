"""The part of some tasks on which a ranking is fair, and the estimates over it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from bench.reporting.options import Normalize
from bench.reporting.study import Entry, Task
from bench.stats.aggregates import METRICS
from bench.stats.bootstrap import RESAMPLES, Estimate, Floats, Sample, estimate
from bench.stats.contrasts import probability_of_improvement
from bench.stats.scores import ScoreNormalizer
from bench.store.result import RETURN


class Comparison:
    """Algorithms on the tasks that all of them ran, under one measure."""

    def __init__(self, tasks: Sequence[Task], normalize: Normalize) -> None:
        self.eligible = _of_one_kind([task for task in tasks if task.ranked])
        self._algos = _widest_field(self.eligible)
        self.common = [task for task in self.eligible if self._algos <= task.ranked.keys()]
        self.normalize = normalize
        """The scale in use. It differs from the one asked for if no task has a reference."""
        if self.common and not any(task.normalizer(normalize) for task in self.common):
            self.normalize = "none" if len(self.common) == 1 else "minmax"
        self.normalizers: dict[Task, ScoreNormalizer] = {
            task: normalizer
            for task in self.common
            if (normalizer := task.normalizer(self.normalize))
        }
        """The tasks that the aggregates cover."""

    def sample(
        self, algo: str, values: Callable[[Entry], Floats], resamples: int = RESAMPLES
    ) -> Sample:
        """Some raw scores of each run, normalised, on the tasks that the aggregates cover."""
        scores = {
            task.env: normalizer(values(task.ranked[algo]))
            for task, normalizer in self.normalizers.items()
        }
        return Sample(scores, self._name(algo), resamples)

    @cached_property
    def finals(self) -> dict[str, Sample]:
        return {algo: self.sample(algo, lambda entry: entry.finals) for algo in self._algos}

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """By algorithm and metric, with the highest IQM first."""
        found = {
            algo: {name: estimate(metric(sample)) for name, metric in METRICS.items()}
            for algo, sample in self.finals.items()
        }

        def standing(algo: str) -> tuple[float, float, str]:
            return -level(found[algo]["iqm"]), -level(found[algo]["mean"]), algo

        return {algo: found[algo] for algo in sorted(found, key=standing)}

    @property
    def algos(self) -> list[str]:
        return list(self.estimates)

    def rank(self, algo: str) -> int:
        levels = {name: level(metrics["iqm"]) for name, metrics in self.estimates.items()}
        return 1 + sum(other > levels[algo] for other in levels.values())

    def covers(self, other: "Comparison") -> bool:
        ours, theirs = ({task.env for task in side.common} for side in (self, other))
        return other._algos <= self._algos and theirs <= ours

    @property
    def has_everyone(self) -> bool:
        return all(task.ranked.keys() <= self._algos for task in self.eligible)

    def seeds(self, algo: str) -> list[int]:
        return [len(task.ranked[algo].curves) for task in self.normalizers]

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """The chance that one beats another. It needs no scale, so it covers all common tasks."""
        raw = {
            algo: Sample({t.env: t.ranked[algo].finals for t in self.common}, self._name(algo))
            for algo in self.algos
        }
        found = {}
        for index, x in enumerate(raw):
            for y in list(raw)[index + 1 :]:
                value, low, high = estimate(probability_of_improvement(raw[x], raw[y]))
                found[x, y] = Estimate(value, low, high)
                found[y, x] = Estimate(1 - value, 1 - high, 1 - low)
        return found

    def _name(self, algo: str) -> str:
        """What seeds a row's resamples: its stored name, unless another row shares it."""
        stored = {row: self.common[0].ranked[row].result.algo for row in self._algos}
        return stored[algo] if list(stored.values()).count(stored[algo]) == 1 else algo


def level(found: Estimate) -> float:
    """The value without its rounding error, so that equal scores tie."""
    return float(f"{round(found.value, 12):.10g}")


def _of_one_kind(tasks: list[Task]) -> list[Task]:
    """Cohort's own tasks if there are any, and of those the ones that share the usual measure."""
    tasks = [task for task in tasks if task.verified] or tasks
    counts = Counter(task.measure for task in tasks)
    measure = max(sorted(counts), key=lambda name: (name == RETURN, counts[name]), default=None)
    return [task for task in tasks if task.measure == measure]


def _widest_field(tasks: list[Task]) -> frozenset[str]:
    """All algorithms if they share a task. Else the group that fills the largest whole table."""
    fields = {frozenset(task.ranked) for task in tasks}
    everyone = frozenset[str]().union(*fields)
    if everyone in fields or not fields:
        return everyone

    def merit(field: frozenset[str]) -> tuple[bool, int, int]:
        shared = sum(field <= task.ranked.keys() for task in tasks)
        return len(field) > 1, len(field) * shared, len(field)

    return max(sorted(fields, key=sorted), key=merit)
