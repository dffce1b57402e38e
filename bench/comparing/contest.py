"""Trains round after round, until there is a verdict on every baseline or no seed is left."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bench.comparing.duel import Duel
from bench.comparing.fairness import revisions_tried, unequal_tuning
from bench.comparing.findings import Comparison
from bench.comparing.rounds import fresh_start, looks_of
from bench.comparing.scoring import require_one_measure
from bench.comparing.shipped import Shipped
from bench.comparing.telling import interval_of
from bench.errors import UsageError
from bench.harness.baselines import check_baselines
from bench.harness.entrants import Entrant, enter
from bench.harness.facilities import Facilities
from bench.harness.job import Job
from bench.harness.plan import Plan, Request, make_plan
from bench.reporting.choosing import grouped
from bench.reporting.wording import listed
from bench.stats.sequential import Design
from bench.store.folder import read_folder
from bench.store.result import Heading, Result
from bench.store.selection import Run
from bench.store.shipped import OF_TASK


class Contest:
    """The request's first algorithm against its others."""

    def __init__(
        self,
        request: Request,
        facilities: Facilities,
        *,
        margin: float,
        max_seeds: int | None,
        fresh: bool,
        shipped: bool,
    ) -> None:
        self._out, self._margin = facilities.out, margin
        self._algo, rivals = _entrants(request)
        self._learners = {e.label for e in (self._algo, *rivals) if e.algorithm.agent.learns}
        first_plan = make_plan(request, facilities.guard)
        first_round = [job.heading for job in first_plan.jobs]
        require_one_measure(first_round)
        self.looks = looks_of(first_round, request.seeds, max_seeds)
        self._first = request.first_seed
        if fresh:
            wanted = [job.heading for job in facilities.identified(first_plan).jobs]
            self._first = fresh_start(wanted, read_folder(self._out).values())
        # One plan for all rounds, so that an edit on the way changes none of them.
        plan = make_plan(replace(request, seeds=self.looks[-1], first_seed=self._first))
        labels = {r.label for r in rivals if r is not self._algo and shipped and not fresh}
        self.plan = check_baselines(facilities.identified(plan), facilities, labels)
        self._jobs = grouped(self.plan.jobs, lambda job: (job.heading.algo, job.heading.env))
        design = Design(self.looks, len(rivals))
        self._duels = [Duel(r.label, self._shared_envs(r.label), design, margin) for r in rivals]
        self._shipped = Shipped(labels)
        self._trained: dict[Job, Result] = {}

    def missing(self, look: int) -> Plan:
        """What must be stored or trained before the test can look at this many seeds."""
        seeds = self._seeds(look)
        pairs = {
            (label, env)
            for duel in self._open_duels
            for label in (self._algo.label, duel.baseline)
            for env in duel.envs
        }
        jobs = [
            job
            for job in self.plan.jobs
            if (job.heading.algo, job.heading.env) in pairs and job.heading.seeds[0] in seeds
            if job not in self._trained and not self._shipped.runs_for(job.heading, seeds)
        ]
        return replace(self.plan, jobs=jobs)

    def play(self, train: Callable[[Plan], list[Result]], say: Callable[[str], None]) -> Comparison:
        for number, look in enumerate(self.looks, 1):
            if not self._open_duels:
                break
            seeds = self._seeds(look)
            say(f"Round {number} of at most {len(self.looks)}: seeds {seeds[0]}-{seeds[-1]}.")
            if failures := self._fulfil(self.missing(look), train):
                decided = [duel for duel in self._duels if duel.verdict != "undecided"]
                return self.outcome(decided, failures)
            for duel in self._open_duels:
                duel.look(*(self._runs(who, duel, look) for who in self._labels(duel)))
                say(f"Against {duel.baseline}: {duel.verdict}, {interval_of(*duel.estimate)}.")
        return self.outcome(self._duels)

    def outcome(self, duels: Sequence[Duel] = (), failures: Sequence[str] = ()) -> Comparison:
        envs = {env for duel in duels for env in duel.envs}
        seeds = self._seeds(max((duel.seeds for duel in duels), default=0))
        rivals = {duel.baseline for duel in self._duels} - {self._algo.label}
        stored = (r for r in read_folder(self._out).values() if r.algo not in rivals)
        return Comparison(
            algo=self._algo.label,
            margin=self._margin,
            first_seed=self._first,
            max_seeds=self.looks[-1],
            revisions=revisions_tried(self._algo.algorithm.name, envs, seeds, stored),
            baselines=[
                duel.finding(self._shipped_envs(duel), self._outdated(duel)) for duel in duels
            ],
            mixed_revisions=[text for duel in duels for text in self._mixed_revisions(duel)],
            warnings=[text for duel in duels for text in unequal_tuning(self._headings(duel))],
            failures=list(failures),
        )

    @property
    def _open_duels(self) -> list[Duel]:
        return [duel for duel in self._duels if duel.verdict == "undecided"]

    def _seeds(self, count: int) -> range:
        return range(self._first, self._first + count)

    def _labels(self, duel: Duel) -> tuple[str, str]:
        return self._algo.label, duel.baseline

    def _shared_envs(self, baseline: str) -> list[str]:
        ours = (env for label, env in self._jobs if label == self._algo.label)
        if envs := [env for env in ours if (baseline, env) in self._jobs]:
            return envs
        raise UsageError(f"there is no task here that both {self._algo.label} and {baseline} run")

    def _fulfil(self, plan: Plan, train: Callable[[Plan], list[Result]]) -> list[str]:
        """Get the jobs' results, and say which have failed."""
        results = train(plan) if plan.jobs else []
        by_series = grouped(results, lambda result: result.series)
        for job in plan.jobs:
            seeds, found = set(job.heading.seeds), by_series[job.heading.series]
            self._trained[job] = next(result for result in found if seeds <= set(result.seeds))
        return [f"{result}: {result.error}" for result in results if result.error is not None]

    def _runs(self, label: str, duel: Duel, look: int) -> dict[str, list[Run]]:
        seeds = self._seeds(look)
        return {
            env: [
                run
                for job in self._jobs[label, env]
                if job.heading.seeds[0] in seeds
                for run in self._shipped.runs_for(job.heading, seeds)
                or [Run(self._trained[job], seed) for seed in job.heading.seeds]
            ]
            for env in duel.envs
        }

    def _shipped_envs(self, duel: Duel) -> list[str]:
        seeds = self._seeds(duel.seeds)
        firsts = (self._jobs[duel.baseline, env][0].heading for env in duel.envs)
        return [heading.env for heading in firsts if self._shipped.runs_for(heading, seeds)]

    def _outdated(self, duel: Duel) -> dict[str, str]:
        """Why the baseline's shipped results do not hold, by task."""
        firsts = (self._jobs[duel.baseline, env][0].heading for env in duel.envs)
        return {each.env: why for each in firsts if (why := self._shipped.why_outdated(each))}

    def _mixed_revisions(self, duel: Duel) -> Iterator[str]:
        shipped = self._shipped_envs(duel)
        revised = [env for env, why in self._outdated(duel).items() if not why.startswith(OF_TASK)]
        if shipped and revised:
            yield (
                f"This verdict spans two revisions of {duel.baseline}: the shipped one on "
                f"{listed(shipped)}, and the one here on {listed(revised)}. --no-shipped trains "
                "the one here on every task."
            )

    def _headings(self, duel: Duel) -> Iterator[tuple[Heading, Heading]]:
        """Of both on each task, if both have something to tune."""
        shipped = self._shipped_envs(duel)
        for env in duel.envs if self._learners.issuperset(self._labels(duel)) else ():
            ours, theirs = (self._jobs[label, env][0].heading for label in self._labels(duel))
            yield ours, duel.pairings[env].theirs.runs[0].result if env in shipped else theirs


def _entrants(request: Request) -> tuple[Entrant, list[Entrant]]:
    """An algorithm is its own baseline only if it has no other."""
    asked = enter(request.algos[:1], {})
    first, *rivals = enter(request.algos, request.sweeps)
    if [entrant.label for entrant in asked] != [first.label]:
        raise UsageError(
            "compare judges one algorithm, so only baselines can be swept. "
            "To choose among settings, use `tune`"
        )
    return first, rivals or [first]
