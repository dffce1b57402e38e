"""Trains round after round, until there is a verdict on every baseline or no seed is left."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.comparing.confounds import revisions_tried, unequal_tuning
from bench.comparing.costs import Cost, Side, costs_of
from bench.comparing.pairwise import PairwiseTest
from bench.comparing.result import Comparison
from bench.comparing.rounds import fresh_start, seed_counts_of
from bench.comparing.shipped import Shipped
from bench.comparing.text import interval_of
from bench.errors import UsageError
from bench.execution.session import Session
from bench.planning.job import Job
from bench.planning.request import Request
from bench.planning.variants import Variant, expand_variants
from bench.stats.criteria import Metric
from bench.stats.scores import require_one_measure
from bench.stats.sequential import Design
from bench.store.baselines import OF_TASK
from bench.store.cache import ResultCache
from bench.store.folder import read_folder
from bench.store.result import Result, RunKey
from bench.store.selection import Run, grouped
from bench.text import listed


class SequentialComparison:
    """The request's first algorithm against its others."""

    def __init__(
        self,
        session: Session,
        metric: Metric,
        margin: float,
        max_seeds: int | None,
        fresh: bool,
        shipped: bool,
    ) -> None:
        self._session, self._out = session, session.out
        self._metric, self._margin = metric, margin
        request = session.request
        self._algo, baselines = _variants(request)
        self._learners = {e.label for e in (self._algo, *baselines) if e.algorithm.agent.learns}
        first_jobs = session.plan()
        first_round = [job.run_key for job in first_jobs]
        require_one_measure(first_round)
        self.seed_counts, self._first = (
            seed_counts_of(first_round, request.seeds, max_seeds),
            request.first_seed,
        )
        if fresh:
            wanted = [job.run_key for job in session.with_records(first_jobs)]
            self._first = fresh_start(wanted, read_folder(self._out).values())
        # One plan for all rounds, so that an edit on the way changes none of them.
        plan = session.planner.plan(seeds=self.seed_counts[-1], first_seed=self._first)
        labels = {r.label for r in baselines if r is not self._algo and shipped and not fresh}
        self.jobs = session.with_checked_baselines(plan.jobs, labels)
        self._jobs = grouped(self.jobs, lambda job: (job.run_key.algo, job.run_key.env))
        design = Design(self.seed_counts, len(baselines))
        self._tests = [
            PairwiseTest(r.label, self._shared_envs(r.label), design, metric, margin)
            for r in baselines
        ]
        self._shipped = Shipped(labels)
        self._trained: dict[Job, Result] = {}

    def missing(self, count: int) -> list[Job]:
        """What must be stored or trained before the test can analyse this many seeds."""
        seeds = self._seeds(count)
        pairs = {
            (label, env)
            for test in self._undecided
            for label in (self._algo.label, test.baseline)
            for env in test.envs
        }
        return [
            job
            for job in self.jobs
            if (job.run_key.algo, job.run_key.env) in pairs and job.run_key.seeds[0] in seeds
            if job not in self._trained and not self._shipped.runs_for(job.run_key, seeds)
        ]

    def run(self) -> Comparison:
        say = self._session.say
        for number, count in enumerate(self.seed_counts, 1):
            if not self._undecided:
                break
            seeds = self._seeds(count)
            say(f"Round {number} of at most {len(self.seed_counts)}: seeds {seeds[0]}-{seeds[-1]}.")
            if failures := self._train(self.missing(count)):
                decided = [test for test in self._tests if test.verdict != "undecided"]
                return self.outcome(decided, failures)
            for test in self._undecided:
                test.analyze(*(self._runs(label, test, count) for label in self._labels(test)))
                say(f"Against {test.baseline}: {test.verdict}, {interval_of(*test.estimate)}.")
            if number == 1 < len(self.seed_counts):
                self._show_first_round()
        return self.outcome(self._tests)

    def write_report(self) -> Path | None:
        return self._session.write_report(self.jobs, metric=self._metric, margin=self._margin)

    def outcome(
        self, tests: Sequence[PairwiseTest] = (), failures: Sequence[str] = ()
    ) -> Comparison:
        envs = {env for test in tests for env in test.envs}
        seeds = self._seeds(max((test.seeds for test in tests), default=0))
        baselines = {test.baseline for test in self._tests} - {self._algo.label}
        stored = (r for r in read_folder(self._out).values() if r.algo not in baselines)
        return Comparison(
            algo=self._algo.label,
            metric=self._metric,
            margin=self._margin,
            first_seed=self._first,
            max_seeds=self.seed_counts[-1],
            revisions=revisions_tried(self._algo.algorithm.name, envs, seeds, stored),
            baselines=[
                test.finding(self._shipped_envs(test), self._outdated(test), self._costs(test))
                for test in tests
            ],
            mixed_revisions=[text for test in tests for text in self._mixed_revisions(test)],
            warnings=self._tuning_warnings(tests),
            failures=list(failures),
        ).showing(_analysed_runs(tests))

    @property
    def analysed(self) -> list[Run]:
        return _analysed_runs(self._tests)

    @property
    def _undecided(self) -> list[PairwiseTest]:
        return [test for test in self._tests if test.verdict == "undecided"]

    def _show_first_round(self) -> None:
        """If more must be trained, so that there is something to read in the meantime."""
        cache = ResultCache(self._out)
        if all(cache.find(job.run_key) for job in self.missing(self.seed_counts[1])):
            return
        for warning in self._tuning_warnings(self._tests):
            self._session.say(f"warning: {warning}")
        if page := self.write_report():
            self._session.say(f"Report of the first round: {page}")

    def _tuning_warnings(self, tests: Sequence[PairwiseTest]) -> list[str]:
        return [text for test in tests for text in unequal_tuning(self._run_keys(test))]

    def _seeds(self, count: int) -> range:
        return range(self._first, self._first + count)

    def _labels(self, test: PairwiseTest) -> tuple[str, str]:
        return self._algo.label, test.baseline

    def _shared_envs(self, baseline: str) -> list[str]:
        ours = (env for label, env in self._jobs if label == self._algo.label)
        if envs := [env for env in ours if (baseline, env) in self._jobs]:
            return envs
        raise UsageError(f"there is no task here that both {self._algo.label} and {baseline} run")

    def _train(self, jobs: Sequence[Job]) -> list[str]:
        """Get the jobs' results, and say which have failed."""
        results = self._session.train(jobs)[0] if jobs else []
        by_series = grouped(results, lambda result: result.series)
        for job in jobs:
            seeds, found = set(job.run_key.seeds), by_series[job.run_key.series]
            self._trained[job] = next(result for result in found if seeds <= set(result.seeds))
        return [f"{result}: {result.error}" for result in results if result.error is not None]

    def _runs(self, label: str, test: PairwiseTest, count: int) -> dict[str, list[Run]]:
        seeds = self._seeds(count)
        return {
            env: [
                run
                for job in self._jobs[label, env]
                if job.run_key.seeds[0] in seeds
                for run in self._shipped.runs_for(job.run_key, seeds)
                or [Run(self._trained[job], seed) for seed in job.run_key.seeds]
            ]
            for env in test.envs
        }

    def _costs(self, test: PairwiseTest) -> dict[str, Cost | str]:
        sides = {}
        for env, pairing in test.pairings.items():
            ours, theirs = (self._jobs[label, env][0] for label in self._labels(test))
            sides[env] = Side(pairing.ours, ours), Side(pairing.theirs, theirs)
        return costs_of(sides, self._session)

    def _shipped_envs(self, test: PairwiseTest) -> list[str]:
        seeds = self._seeds(test.seeds)
        firsts = (self._jobs[test.baseline, env][0].run_key for env in test.envs)
        return [run_key.env for run_key in firsts if self._shipped.runs_for(run_key, seeds)]

    def _outdated(self, test: PairwiseTest) -> dict[str, str]:
        """Why the baseline's shipped results do not hold, by task."""
        firsts = (self._jobs[test.baseline, env][0].run_key for env in test.envs)
        return {each.env: why for each in firsts if (why := self._shipped.why_outdated(each))}

    def _mixed_revisions(self, test: PairwiseTest) -> Iterator[str]:
        shipped = self._shipped_envs(test)
        revised = [env for env, why in self._outdated(test).items() if not why.startswith(OF_TASK)]
        if shipped and revised:
            yield (
                f"This verdict spans two revisions of {test.baseline}: the shipped one on "
                f"{listed(shipped)}, and the one here on {listed(revised)}. --no-shipped trains "
                "the one here on every task."
            )

    def _run_keys(self, test: PairwiseTest) -> Iterator[tuple[RunKey, RunKey]]:
        """Of both on each task, if both have something to tune."""
        shipped = self._shipped_envs(test)
        for env in test.envs if self._learners.issuperset(self._labels(test)) else ():
            ours, theirs = (self._jobs[label, env][0].run_key for label in self._labels(test))
            yield ours, test.pairings[env].theirs.runs[0].result if env in shipped else theirs


def _analysed_runs(tests: Sequence[PairwiseTest]) -> list[Run]:
    """Each seed once, though several tests may have seen it."""
    pairings = (pairing for test in tests for pairing in test.pairings.values())
    runs = (run for pairing in pairings for run in (*pairing.ours.runs, *pairing.theirs.runs))
    return list({(run.result.algo, run.result.env, run.seed): run for run in runs}.values())


def _variants(request: Request) -> tuple[Variant, list[Variant]]:
    """An algorithm is its own baseline only if it has no other."""
    asked = expand_variants(request.algos[:1], {})
    first, *baselines = expand_variants(request.algos, request.sweeps)
    if [variant.label for variant in asked] != [first.label]:
        raise UsageError(
            "compare judges one algorithm, so only baselines can be swept. "
            "To choose among hyperparameters, use `tune`"
        )
    return first, baselines or [first]
