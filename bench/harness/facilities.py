"""Where and how a command's plans are trained: its folder, its workers and their limits."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bench.counts import parse_count
from bench.errors import UsageError
from bench.harness.cluster import Cluster
from bench.harness.dispatch import CHECKPOINT_SECONDS, Dispatcher
from bench.harness.job import Job
from bench.harness.ledger import Ledger
from bench.harness.limits import MOST_WORKERS, require_at_most, require_room
from bench.harness.machine import usable_cores
from bench.harness.pool import Executor, Pool
from bench.harness.preview import preview
from bench.harness.streaming import TensorBoardStream
from bench.store.result import Result

if TYPE_CHECKING:
    from bench.harness.plan import Plan


@dataclass
class Facilities:
    """Its workers stay up from one plan to the next, until it is closed."""

    out: Path
    jobs: int | None = None
    cluster: str | None = None
    time_limit: float | None = None
    checkpoint_every: float = CHECKPOINT_SECONDS
    tensorboard: bool = False
    quiet: bool = False
    _executor: Executor | None = field(default=None, init=False)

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

    def warm_up(self) -> None:
        """Start a local worker before there is a plan."""
        if self.cluster is None and self._executor is None:
            pool = self._executor = Pool(self.workers, self.time_limit)
            pool.warm_up()

    def fulfil(self, plan: "Plan") -> tuple[list[Result], int]:
        """A result for each job, and how many of them were not stored yet."""
        ledger = Ledger(self.out)
        stored = {job: ledger.reuse(job) for job in plan.jobs}
        missing = [job for job, result in stored.items() if result is None]
        reused = [result for result in stored.values() if result is not None]
        if not missing:
            self.say(f"Nothing to train: all {len(reused)} cohorts are stored in {self.out}.")
            return reused, 0
        require_room(self.out, missing)
        self.warm_up()
        if self._executor is None:
            self._executor = Cluster(self.cluster or "", self.time_limit)
        where = self.cluster or min(self.workers, len(missing))
        self.say(f"Cohorts to train: {len(missing)} ({len(reused)} stored). Workers: {where}.")
        dispatcher = Dispatcher(
            self._executor, ledger, plan.sources, self.quiet, self.checkpoint_every, self._stream
        )
        return reused + dispatcher.run(missing), len(missing)

    def show(self, jobs: Sequence[Job], title: str | None = None) -> None:
        """Print what training these jobs would take, for a dry run."""
        if not self.quiet:
            table = preview(jobs, Ledger(self.out), self.workers)
            print(table if title is None else f"{title}\n{table}")

    def say(self, text: str) -> None:
        if not self.quiet:
            print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._executor is not None:
            self._executor.close()
