"""Two algorithms' runs on one task, scored as a report scores them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.errors import UsageError
from bench.reporting.options import Options
from bench.reporting.study import Curve, ScoreNormalizer, Task, make_study, status_of
from bench.stats.bootstrap import Floats
from bench.store.result import RunKey
from bench.store.selection import Run


@dataclass(frozen=True)
class Side:
    """One algorithm's runs on a task, in the order of their seeds."""

    runs: Sequence[Run]
    curves: Sequence[Curve]

    @classmethod
    def of(cls, task: Task, runs: Sequence[Run]) -> "Side":
        entry = task.entries[runs[0].result.algo]
        curves = {run.seed: curve for run, curve in zip(entry.runs, entry.curves, strict=True)}
        return cls(runs, [curves[run.seed] for run in runs])

    @property
    def finals(self) -> Floats:
        return np.array([curve.scores[-1] for curve in self.curves])

    @property
    def diverged(self) -> int:
        return sum(status_of(run) == "diverged" for run in self.runs)

    def seconds_on(self, machine: str) -> list[float]:
        timed = (curve for curve in self.curves if curve.machine == machine)
        return [float(curve.seconds[-1]) for curve in timed if curve.seconds.any()]


def task_of(runs: Iterable[Run]) -> Task:
    """The one task of these runs, none of which has failed."""
    results = {id(run.result): run.result for run in runs}
    return make_study(list(results.values()), Options()).tasks[0]


def require_one_measure(run_keys: Sequence[RunKey]) -> None:
    if len(measures := sorted({run_key.protocol.measure for run_key in run_keys})) > 1:
        raise UsageError(f"different measures are never pooled: {' and '.join(measures)}")


def normalizer_of(task: Task, samples: Iterable[Floats]) -> ScoreNormalizer:
    """By the task's reference, or else by the first sample that spans a range with random's score.

    That range does not depend on whose scores are whose, so a permutation test stays exact.
    """
    if normalizer := task.normalizer("reference"):
        return normalizer
    random = [] if task.scale.random is None else [task.scale.random]
    for sample in samples:
        scores = [*sample.ravel().tolist(), *random]
        if max(scores) > min(scores):
            return ScoreNormalizer(min(scores), max(scores) - min(scores))
    return ScoreNormalizer(scores[0], 1)


class Pairing:
    def __init__(self, ours: Sequence[Run], theirs: Sequence[Run], looks: Sequence[int]) -> None:
        self.task = task_of([*ours, *theirs])
        self.ours, self.theirs = Side.of(self.task, ours), Side.of(self.task, theirs)
        raw = np.array([self.ours.finals, self.theirs.finals])
        self.scores = normalizer_of(self.task, (raw[:, :look] for look in looks))(raw)
        """Normalised, `[2, seeds]`."""

    @property
    def curves(self) -> Floats:
        """`[2, seeds, evaluations]`."""
        return np.array([[c.scores for c in side.curves] for side in (self.ours, self.theirs)])

    @property
    def seconds(self) -> tuple[float, float] | None:
        """The mean training time of a seed of each, on hardware that both have used."""
        for machine in dict.fromkeys(curve.machine for curve in reversed(self.ours.curves)):
            ours, theirs = self.ours.seconds_on(machine), self.theirs.seconds_on(machine)
            if ours and theirs:
                return float(np.mean(ours)), float(np.mean(theirs))
        return None


def are_identical(pairings: Iterable[Pairing]) -> bool:
    """Whether the two have the same curves seed for seed, although the seeds differ."""
    curves = [pairing.curves for pairing in pairings]
    seeds_differ = any(np.ptp(ours, axis=0).any() for ours, _ in curves)
    return seeds_differ and all(np.array_equal(ours, theirs) for ours, theirs in curves)
