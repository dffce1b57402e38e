"""Where and how a command's plans are trained: its folder, its workers and their limits."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.counts import parse_count
from bench.errors import UsageError
from bench.execution.dask_cluster import Cluster
from bench.execution.forecast import preview
from bench.execution.local_pool import Pool
from bench.execution.messages import Call, Failed, Setup
from bench.execution.scheduler import CHECKPOINT_SECONDS, Scheduler
from bench.execution.tensorboard import TensorBoardStream
from bench.machine import usable_cores
from bench.planning.limits import MOST_WORKERS, require_at_most, require_room
from bench.records.recorder import Recorder, failed_check
from bench.records.staleness import retraining_reasons
from bench.registry.fingerprint import Sources
from bench.store.cache import ResultCache
from bench.store.result import Result
from bench.suites.model import TaskSpec

if TYPE_CHECKING:
    from bench.planning.plan import Plan


@dataclass
class Session:
    """Its workers stay up from one plan to the next, until it is closed."""

    out: Path
    jobs: int | None = None
    cluster: str | None = None
    time_limit: float | None = None
    checkpoint_every: float = CHECKPOINT_SECONDS
    tensorboard: bool = False
    quiet: bool = False
    _cluster: Cluster | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        given = usable_cores() if self.jobs is None else parse_count(self.jobs, "--jobs")
        self.workers = require_at_most(given, MOST_WORKERS, "--jobs")
        for flag, seconds in (
            ("--time-limit", self.time_limit),
            ("--checkpoint-every", self.checkpoint_every),
        ):
            if seconds is not None and not seconds > 0:
                raise UsageError(f"{flag} must be a positive number of seconds: got {seconds:g}")
        self._stream = TensorBoardStream(self.out) if self.tensorboard else None
        self._pool, self._recorder = Pool(self.workers, self.time_limit), Recorder()
        self._tried: set[str] = set()

    def warm_up(self) -> None:
        """Start a local worker before there is a plan."""
        self._pool.warm_up()

    def guard(self, name: str, spec: TaskSpec, sources: Sources) -> None:
        """Under a time limit, try a task in a worker before this process risks hanging on it."""
        if self.time_limit is not None and name not in self._tried:
            self._tried.add(name)
            (answer,) = self._call([Call("try_task", spec)], sources)
            if isinstance(answer, Failed):
                raise failed_check(name, answer)

    def identified(self, plan: "Plan") -> "Plan":
        """The plan, with the records of its tasks and algorithms. Local workers take them."""
        call = partial(self._call, sources=plan.sources)
        return replace(plan, jobs=self._recorder.identify(plan.jobs, ResultCache(self.out), call))

    def _call(self, calls: Sequence[Call], sources: Sources) -> list[Any]:
        return self._pool.call(calls, Setup(sources, list(sys.path)))

    def fulfil(self, plan: "Plan") -> tuple[list[Result], int]:
        """A result for each job, and how many of them were not stored yet."""
        cache = ResultCache(self.out)
        stored = {job: cache.reuse(job) for job in plan.jobs}
        missing = [job for job, result in stored.items() if result is None]
        reused = [result for result in stored.values() if result is not None]
        if not missing:
            self.say(f"Nothing to train: all {len(reused)} cohorts are stored in {self.out}.")
            return reused, 0
        require_room(self.out, missing)
        if self.cluster is not None and self._cluster is None:
            self._pool.close()
            self._cluster = Cluster(self.cluster, self.time_limit)
        for reason in retraining_reasons(missing, cache):
            self.say(reason)
        where = self.cluster or min(self.workers, len(missing))
        self.say(f"Cohorts to train: {len(missing)} ({len(reused)} stored). Workers: {where}.")
        executor = self._cluster or self._pool
        scheduler = Scheduler(
            executor, cache, plan.sources, self.quiet, self.checkpoint_every, self._stream
        )
        return reused + scheduler.run(missing), len(missing)

    def show(self, plan: "Plan", title: str | None = None) -> None:
        """Print what training the plan would take, for a dry run."""
        if not self.quiet:
            cache = ResultCache(self.out)
            if any(cache.run_keys(job.run_key.env) for job in plan.jobs):
                plan = self.identified(plan)
                missing = [job for job in plan.jobs if cache.find(job) is None]
                for reason in retraining_reasons(missing, cache):
                    self.say(reason)
            table = preview(plan.jobs, cache, self.workers)
            print(table if title is None else f"{title}\n{table}")

    def say(self, text: str) -> None:
        if not self.quiet:
            print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        self._pool.close()
        if self._cluster is not None:
            self._cluster.close()
