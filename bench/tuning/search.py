"""The search. Its draws are seeded, so a second run retraces it through the stored results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import optuna

from bench.errors import UsageError
from bench.execution.session import Session
from bench.planning.job import Job
from bench.planning.variants import Variant
from bench.stats.scores import ScoreNormalizer, normalizer_of, require_one_measure, score_together
from bench.store.folder import read_folder
from bench.store.result import Result, Tuning
from bench.store.selection import Run, grouped, runs_of
from bench.tuning.spaces import Space, suggest
from bench.variant_syntax import variant_label

BATCH = 4
"""Candidates that train at once. It is fixed, so that --jobs changes no outcome."""
RANDOM_CANDIDATES = 8
"""Optuna draws this many at random before it models the scores."""


@dataclass(frozen=True)
class Candidate:
    settings: dict[str, Any]
    """Those that were searched. The present hyperparameters have none."""
    score: float | None = None
    """The mean over tasks and seeds of the normalised final score."""
    problem: str | None = None
    """Why it has no score."""


class Search:
    def __init__(self, session: Session, variant: Variant, spaces: dict[str, Space]) -> None:
        """The session's request is for one algorithm with its present hyperparameters."""
        self._session, self._variant, self._spaces = session, variant, spaces
        self.present = session.plan()
        require_one_measure([job.run_key for job in self.present])
        self._normalizers: dict[str, ScoreNormalizer] = {}
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(
            seed=0, n_startup_trials=RANDOM_CANDIDATES, constant_liar=True
        )
        self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def run(self, count: int) -> Iterator[Candidate]:
        """The present hyperparameters, and then Optuna's suggestions."""
        for start in range(0, count, BATCH):
            present: list[dict[str, Any]] = [] if start else [{}]
            trials = [self._study.ask() for _ in range(min(BATCH, count - start) - len(present))]
            drawn = [
                {key: suggest(trial, key, space) for key, space in self._spaces.items()}
                for trial in trials
            ]
            candidates = self._scored(present + drawn)
            for trial, candidate in zip(trials, candidates[len(present) :], strict=True):
                # Optuna ignores a failed trial, and would come back to the same spot.
                self._study.tell(trial, -float("inf") if candidate.problem else candidate.score)
            yield from candidates

    def budget(self) -> Tuning:
        """All that the folder holds of this algorithm on these tasks, earlier searches included."""
        envs = list(dict.fromkeys(job.run_key.env for job in self.present))
        trained = [
            result
            for result in read_folder(self._session.out).values()
            if result.algo.partition("[")[0] == self._variant.label and result.env in envs
        ]
        runs = {
            (r.env, r.revision, seed, r.protocol.id): r.protocol.steps
            for r in trained
            for seed in r.seeds
        }
        by_task = grouped(trained, lambda result: result.env).values()
        return Tuning(
            candidates=max(len({result.revision for result in results}) for results in by_task),
            seeds=len({seed for job in self.present for seed in job.run_key.seeds}),
            tasks=envs,
            steps=sum(runs.values()),
        )

    def _scored(self, batch: Sequence[dict[str, Any]]) -> list[Candidate]:
        plans, refused = {}, {}
        for number, settings in enumerate(batch):
            try:
                plans[number] = self._plan(settings)
            except UsageError as error:
                refused[number] = Candidate(settings, problem=" ".join(str(error).split()))
        if self._session.planner.snapshot.is_edited:
            raise UsageError("the code was edited during the search. Start it again")
        plans = {number: self._session.with_records(plan) for number, plan in plans.items()}
        jobs = {job.run_key.path: job for plan in plans.values() for job in plan}
        results = self._session.train(list(jobs.values()))[0] if jobs else []
        return [
            refused.get(number) or self._candidate(settings, plans[number], results)
            for number, settings in enumerate(batch)
        ]

    def _plan(self, settings: dict[str, Any]) -> list[Job]:
        label = variant_label(str(self._session.request.algos[0]), settings)
        return self._session.planner.plan(algos=[label]).jobs

    def _candidate(
        self, settings: dict[str, Any], plan: list[Job], results: list[Result]
    ) -> Candidate:
        runs = runs_of((job.run_key for job in plan), results)
        if errors := [run.result.error for run in runs if run.status == "failed"]:
            return Candidate(settings, problem=errors[0])
        by_task = grouped(runs, lambda run: run.result.env)
        return Candidate(settings, fmean(map(self._score, by_task.values())))

    def _score(self, runs: Sequence[Run]) -> float:
        """Without a reference, the first candidate that has scores sets the task's scale."""
        scale, (scores,) = score_together(runs)
        first = normalizer_of(scale, [scores.finals])
        return float(self._normalizers.setdefault(scores.result.env, first)(scores.finals).mean())
