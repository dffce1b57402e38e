"""Carries out one request: plans it, reuses what is stored, and has the rest trained."""

import sys
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bench.counts import parse_count
from bench.execution.dask_cluster import DaskCluster
from bench.execution.forecast import preview
from bench.execution.local_pool import LocalPool
from bench.execution.messages import Call
from bench.execution.scheduler import Scheduler, Watcher, outcome
from bench.execution.tensorboard import TensorBoardStream
from bench.execution.watching import CallbackStream
from bench.machine import usable_cores
from bench.planning.job import Job
from bench.planning.limits import MOST_WORKERS, require_at_most, require_room, require_writable
from bench.planning.request import Request
from bench.planning.sharing import shared_cohorts, with_shared_times
from bench.records.baselines import check_baselines, keeping_shipped_rows
from bench.records.recorder import Recorder, failed_check
from bench.records.staleness import retraining_reasons
from bench.store.cache import ResultCache
from bench.store.result import Result
from bench.suites.model import TaskSpec

if TYPE_CHECKING:
    from bench.planning.plan import Planner


class Session:
    """Its workers stay up from one plan to the next, until its `with` block ends."""

    def __init__(self, request: Request) -> None:
        self.request, self.out = request, request.out
        given = usable_cores() if request.jobs is None else parse_count(request.jobs, "--jobs")
        self._workers = require_at_most(given, MOST_WORKERS, "--jobs")
        self._watchers: list[Watcher] = [TensorBoardStream(self.out)] if request.tensorboard else []
        self._watchers += [] if request.callback is None else [CallbackStream(request.callback)]
        self._pool = LocalPool(self._workers, request.time_limit)
        self._recorder = Recorder(self._call)
        self._cluster: DaskCluster | None = None

    def __enter__(self) -> Self:
        if not (self.request.debug or self.request.dry_run):
            self._pool.start_worker()
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()
        if self._cluster is not None:
            self._cluster.close()

    @cached_property
    def planner(self) -> "Planner":
        # Imported only now, so that the first worker loads torch while this process does.
        from bench.planning.plan import Planner

        has_limit = self.request.time_limit is not None and not self.request.debug
        return Planner(self.request, self._try_in_a_worker if has_limit else None)

    def plan(self, **changes: Any) -> list[Job]:
        jobs, unsupported = self.planner.plan(**changes)
        for line in unsupported:
            self.say(f"Left out: {line}")
        return jobs

    def with_records(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs, with the records of their tasks and algorithms. Local workers take them."""
        if not (self.request.debug or self.request.dry_run or self.out.is_dir()):
            require_writable(self.out)
        return self._recorder.identify(jobs, ResultCache(self.out))

    def with_checked_baselines(
        self, jobs: Sequence[Job], labels: Collection[str] = ()
    ) -> list[Job]:
        """`with_records`, and told which of the shipped rows on their tasks no longer hold."""
        jobs, lines = check_baselines(
            self.with_records(jobs), labels, self.out, self.planner.baseline_job, self.with_records
        )
        for line in lines:
            self.say(line)
        return keeping_shipped_rows(jobs, self.out)

    def train(self, jobs: Sequence[Job], share: bool = False) -> tuple[list[Result], int]:
        """A result for each job, and how many of them were not stored yet.

        With `share`, jobs that differ only in real numbers train in one cohort.
        """
        if self.request.debug:
            return [self._debugged(job) for job in jobs], len(jobs)
        cache = ResultCache(self.out)
        stored = {job: cache.reuse(job.run_key) for job in jobs}
        missing = [job for job, result in stored.items() if result is None]
        reused = [result for result in stored.values() if result is not None]
        if not missing:
            self.say(f"Nothing to train: all {len(reused)} cohorts are stored in {self.out}.")
            return reused, 0
        require_room(self.out, missing)
        if self.request.cluster is not None and self._cluster is None:
            self._pool.close()
            self._cluster = DaskCluster(self.request.cluster, self.request.time_limit)
        self._explain(missing, cache)
        # A job with a checkpoint of its own goes on from that.
        alone = [j for j in missing if not share or cache.workspace(j.run_key).checkpoint.exists()]
        cohorts = alone + shared_cohorts(jobs, set(missing) - set(alone))
        where = self.request.cluster or min(self._workers, len(cohorts))
        joined = f", joined into {len(cohorts)}" if len(cohorts) < len(missing) else ""
        counts = f"{len(missing)} ({len(reused)} stored){joined}"
        self.say(f"Cohorts to train: {counts}. Workers: {where}.")
        scheduler = Scheduler(self._cluster or self._pool, cache, self.request, self._watchers)
        return reused + scheduler.run(cohorts), len(missing)

    def show(self, jobs: Sequence[Job], title: str | None = None, share: bool = False) -> None:
        """Print what training the jobs would take, for a dry run."""
        if self.request.quiet:
            return
        cache = ResultCache(self.out)
        if any(cache.run_keys(job.run_key.env) for job in jobs):
            jobs = keeping_shipped_rows(self.with_records(jobs), self.out)
            self._explain([job for job in jobs if cache.find(job.run_key) is None], cache)
        jobs = with_shared_times(jobs) if share else jobs
        table = preview(jobs, cache, self._workers, self.request.stop_at)
        print(*filter(None, [title, table]), sep="\n")

    def estimate_seconds(self, jobs: Sequence[Job]) -> list[tuple[str, float] | Exception]:
        """For each job: this machine, and what a seed would take on it, judging by a short run."""
        return self._call("estimate_seconds", jobs)

    def write_report(self, jobs: Sequence[Job], **options: Any) -> Path | None:
        if not self.request.report or self.request.debug:
            return None
        from bench.reporting.build import report

        return report(self.out, protocols={job.run_key.protocol.id for job in jobs}, **options)

    def say(self, text: str) -> None:
        if not self.request.quiet:
            print(text, file=sys.stderr, flush=True)

    def _explain(self, missing: Sequence[Job], cache: ResultCache) -> None:
        for reason in retraining_reasons([job.run_key for job in missing], cache):
            self.say(reason)

    def _call(self, function: str, jobs: Sequence[Job]) -> list[Any]:
        return self._pool.call([Call(function, job, job.bundle) for job in jobs])

    def _try_in_a_worker(self, name: str, spec: TaskSpec) -> None:
        """A worker can be ended at the time limit, and this process cannot."""
        (error,) = self._pool.call([Call("try_task", spec)])
        if error is not None:
            raise failed_check(name, error)

    def _debugged(self, job: Job) -> Result:
        from bench.execution.debug import debug

        self.say(outcome(result := debug(job)))
        return result
