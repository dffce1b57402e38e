"""Hands jobs to an executor and stores what comes back, until none is left."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from statistics import median

from bench.execution.forecast import Forecast
from bench.execution.local_pool import Executor
from bench.execution.messages import (
    Assignment,
    Event,
    Failed,
    Finished,
    Notice,
    Progress,
    RandomScore,
    Setup,
    Stopped,
)
from bench.execution.progress import Display
from bench.machine import provenance
from bench.planning.job import Job
from bench.registry.fingerprint import Sources
from bench.store.cache import ResultCache
from bench.store.result import Result
from bench.store.workspace import Workspace

POLL_SECONDS = 0.25
CHECKPOINT_SECONDS = 30.0
GRACE_SECONDS = 60.0
"""How long interrupted jobs get to save themselves."""
QUICK_RANDOM_SECONDS = 0.5
"""A job waits for another's measurement of the random policy, unless it is as quick as this."""


class Scheduler:
    """One that fails is recorded with its error, and the others go on."""

    def __init__(
        self,
        executor: Executor,
        cache: ResultCache,
        sources: Sources,
        quiet: bool = False,
        checkpoint_seconds: float = CHECKPOINT_SECONDS,
        watch: Callable[[Job, Progress], None] | None = None,
    ) -> None:
        self._executor, self._cache, self._quiet = executor, cache, quiet
        self._setup = Setup(sources, list(sys.path))
        self._checkpoint_seconds, self._watch = checkpoint_seconds, watch
        self._claimed: dict[Job, Workspace] = {}
        self._said: set[str] = set()
        self._sent: dict[Job, Job] = {}
        """The planned job, by the copy that the executor has."""
        self._random_scores: dict[str, float] = {}

    def run(self, jobs: Sequence[Job]) -> list[Result]:
        """The jobs' results. After Ctrl-C or SIGTERM it saves, and raises KeyboardInterrupt."""
        self._waiting, self._results = list(jobs), list[Result]()
        self._forecast = Forecast(jobs, self._cache.results)
        self._display = Display(len(jobs), self._quiet)
        with closing(self._display), _deferred_interrupts() as interrupted:
            try:
                while (self._waiting or self._executor.running) and not interrupted.is_set():
                    self._start_jobs()
                    self._listen()
                if interrupted.is_set():
                    self._wind_down()
                    raise KeyboardInterrupt
            except BaseException:
                self._executor.close()  # No worker may outlive its claim.
                raise
            finally:
                for space in self._claimed.values():
                    space.release()
        return self._results

    def _start_jobs(self) -> None:
        if len(self._executor.running) >= self._executor.size:
            return
        for job in sorted(self._waiting, key=self._forecast.urgency, reverse=True):
            space = self._cache.workspace(job)
            if not self._executor.has_room_for(job) or self._awaits_random_score(job):
                continue
            if not space.claim():
                self._say_once(
                    "Another run is training some of these cohorts. They will be shared."
                )
                continue
            self._waiting.remove(job)
            self._claimed[job] = space
            if result := self._cache.finished_meanwhile(job):
                self._ended(job, result)
            else:
                space.begin(job.run_key)
                self._cache.keep_source(job)
                sent = self._with_random_score(job)
                self._sent[sent] = job
                assignment = Assignment(sent, space.checkpoint.resolve(), self._checkpoint_seconds)
                self._executor.submit(assignment, self._setup)

    def _awaits_random_score(self, job: Job) -> bool:
        key = job.run_key.task_key
        is_measured = any(other.run_key.task_key == key for other in self._executor.running)
        is_unknown = self._forecast.random_seconds_left(job) > 0
        return is_measured and is_unknown and job.needs.random_seconds > QUICK_RANDOM_SECONDS

    def _with_random_score(self, job: Job) -> Job:
        random = self._random_scores.get(job.run_key.task_key)
        if job.scale is None or random is None:
            return job
        return replace(job, scale=job.scale.model_copy(update={"random": random}))

    def _listen(self) -> None:
        for job, news in self._executor.news(POLL_SECONDS):
            self._handle(job, news)
        self._show_time_left()

    def _handle(self, job: Job, news: Event) -> None:
        job = self._sent[job]
        match news:
            case RandomScore(share, score):
                if score is not None:
                    self._random_scores[job.run_key.task_key] = score
                self._forecast.advance_random_score(
                    job, 1 if score is not None else min(share, 0.99)
                )
            case Progress():
                self._forecast.advance(job, news.share)
                if self._watch is not None:
                    self._watch(job, news)
            case Notice():
                self._display.say(f"{job.run_key}: {news.text}", always=True)
            case Stopped():
                self._claimed.pop(job).release()
                self._waiting.append(job)
            case Finished():
                self._cache.add(news.result, news.policies)
                self._cache.keep_source(job)  # `clean` may have removed it as the job began.
                self._ended(job, news.result)
            case Failed():
                self._say_once(news.details)
                result = Result(**dict(job.run_key), error=news.error, provenance=provenance())
                self._cache.add(result)
                self._ended(job, result)

    def _ended(self, job: Job, result: Result) -> None:
        space = self._claimed.pop(job)
        if result.error is None:
            space.finish()
        else:  # The next attempt goes on from the checkpoint.
            space.release()
        self._results.append(result)
        self._show_time_left()
        self._display.cohort_ended(outcome(result))

    def _wind_down(self) -> None:
        self._display.say("Saving checkpoints. Interrupt again to stop at once.")
        self._executor.stop()
        deadline = time.monotonic() + GRACE_SECONDS
        while self._executor.running and time.monotonic() < deadline:
            for job, news in self._executor.news(POLL_SECONDS):
                # The signal may have reached a worker that was still starting: that is no failure.
                if not isinstance(news, Failed):
                    self._handle(job, news)

    def _show_time_left(self) -> None:
        if self._display.is_due:
            jobs = [*self._waiting, *map(self._sent.__getitem__, self._executor.running)]
            self._display.update(self._forecast.total_left(jobs, self._executor.size))

    def _say_once(self, text: str) -> None:
        if text and text not in self._said:
            self._said.add(text)
            self._display.say(text)


def outcome(result: Result) -> str:
    """One line on how a cohort did."""
    if result.error is not None:
        return f"{result}: FAILED: {result.error}"
    finals = [curve[-1] for curve in result.scores if curve[-1] is not None]
    parts = [f"median {median(finals):.4g}"] if finals else []
    if result.diverged:
        parts.append(f"{len(result.diverged)} diverged")
    return f"{result}: {', '.join(parts)} in {sum(result.phases.values()):.1f} s"


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets the event. The second raises KeyboardInterrupt."""
    interrupted = threading.Event()

    def handle(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, handle) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
