"""The tasks and algorithms that can be ranked together, and the estimates over them."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from bench.reporting.options import Normalize
from bench.reporting.study import ReportEntry, ReportTask
from bench.stats.aggregates import METRICS
from bench.stats.bootstrap import RESAMPLES, Estimate, Floats, Sample, estimate
from bench.stats.contrasts import probability_of_improvement
from bench.stats.scores import ScoreNormalizer
from bench.store.result import RETURN


class Ranking:
    """Algorithms on the tasks that all of them ran, under one measure."""

    def __init__(self, tasks: Sequence[ReportTask], normalize: Normalize) -> None:
        self.eligible = _of_one_kind([task for task in tasks if task.ranked])
        self._algos = _largest_group(self.eligible)
        self.common = [task for task in self.eligible if self._algos <= task.ranked.keys()]
        self.normalize = normalize
        """The scale in use. It differs from the one asked for if no task has a reference."""
        if self.common and not any(task.normalizer(normalize) for task in self.common):
            self.normalize = "none" if len(self.common) == 1 else "minmax"
        self.normalizers: dict[ReportTask, ScoreNormalizer] = {
            task: normalizer
            for task in self.common
            if (normalizer := task.normalizer(self.normalize))
        }
        """The tasks that the aggregates cover."""

    def sample(
        self, algo: str, values: Callable[[ReportEntry], Floats], resamples: int = RESAMPLES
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

        def sort_key(algo: str) -> tuple[float, float, str]:
            return -level(found[algo]["iqm"]), -level(found[algo]["mean"]), algo

        return {algo: found[algo] for algo in sorted(found, key=sort_key)}

    @property
    def algos(self) -> list[str]:
        return list(self.estimates)

    def rank(self, algo: str) -> int:
        levels = {name: level(metrics["iqm"]) for name, metrics in self.estimates.items()}
        return 1 + sum(other > levels[algo] for other in levels.values())

    def covers(self, other: "Ranking") -> bool:
        ours, theirs = ({task.env for task in side.common} for side in (self, other))
        return other._algos <= self._algos and theirs <= ours

    @property
    def has_all_algos(self) -> bool:
        return all(task.ranked.keys() <= self._algos for task in self.eligible)

    def seeds(self, algo: str) -> list[int]:
        return [len(task.ranked[algo].curves) for task in self.normalizers]

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """Probabilities of improvement. They need no scale, so they cover all common tasks."""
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


def _of_one_kind(tasks: list[ReportTask]) -> list[ReportTask]:
    """Cohort's own tasks if there are any, and of those the ones that share the usual measure."""
    tasks = [task for task in tasks if task.verified] or tasks
    counts = Counter(task.measure for task in tasks)
    measure = max(sorted(counts), key=lambda name: (name == RETURN, counts[name]), default=None)
    return [task for task in tasks if task.measure == measure]


def _largest_group(tasks: list[ReportTask]) -> frozenset[str]:
    """All algorithms if they share a task. Else the group that fills the largest whole table."""
    groups = {frozenset(task.ranked) for task in tasks}
    all_algos = frozenset[str]().union(*groups)
    if all_algos in groups or not groups:
        return all_algos

    def size(group: frozenset[str]) -> tuple[bool, int, int]:
        shared = sum(group <= task.ranked.keys() for task in tasks)
        return len(group) > 1, len(group) * shared, len(group)

    return max(sorted(groups, key=sorted), key=size)
