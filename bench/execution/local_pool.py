"""Worker processes on this machine. One that dies or hangs costs only the job that it held."""

import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from bench.execution.messages import (
    STOP,
    Assignment,
    Call,
    Compiling,
    Ending,
    Event,
    Failed,
    Returned,
    Setup,
    Started,
)
from bench.machine import free_memory
from bench.planning.job import Job
from bench.registry.fingerprint import HOME

WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc hands each large tensor back to the system, and faults the next one in.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
}
CALLS_PER_WORKER = 12
"""About as many as take the time that starting another worker does."""
# The parent decides what Ctrl-C does. The folder with Cohort in it comes as the argument.
_BOOTSTRAP = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[0] = sys.argv[1]; "
    "from bench.execution.worker import serve; serve()"
)


class Executor(Protocol):
    """Somewhere that jobs run."""

    @property
    def size(self) -> int:
        """How many jobs can run at once."""

    @property
    def running(self) -> list[Job]: ...

    def has_room_for(self, job: Job) -> bool: ...

    def submit(self, assignment: Assignment, setup: Setup) -> None: ...

    def news(self, timeout: float) -> Iterator[tuple[Job, Event]]:
        """What there is to tell, after waiting up to `timeout` seconds for anything."""

    def stop(self) -> None:
        """Ask every running job to save itself and end."""

    def close(self) -> None: ...


class Worker:
    """The parent's end of one process.

    It is spawned as a fresh interpreter, never forked, and does not import the user's script.
    """

    def __init__(self, inbox: "SimpleQueue[tuple[Worker, Event | None]]", home: Path) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, str(home)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT,
        )
        self.setup: Setup | None = None
        self.assignment: Assignment | Call | None = None
        self.started: float | None = None
        """When its job began, once its imports were done."""
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()

    def can_take(self, setup: Setup) -> bool:
        """Whether what it may have imported so far is part of `setup` too."""
        if self.setup is None:
            return True
        had, path = self.setup
        is_unedited = all(setup.sources.get(file, text) == text for file, text in had.items())
        return is_unedited and set(path) <= set(setup.import_path)

    def assign(self, assignment: Assignment | Call, setup: Setup) -> None:
        sources = (self.setup.sources if self.setup else {}) | setup.sources
        if (merged := Setup(sources, setup.import_path)) != self.setup:
            self.send(merged)
        self.setup, self.assignment, self.started = merged, assignment, None
        self.send(assignment)

    def send(self, message: Any) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):  # If it has died, its listener will say so.
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.close()

    def _listen(self, inbox: "SimpleQueue[tuple[Worker, Event | None]]") -> None:
        assert self.process.stdout is not None
        with self.process.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                inbox.put((self, pickle.load(pipe)))
        inbox.put((self, None))


class Pool:
    """Up to `size` workers, as far as memory and cards allow, started as they are needed."""

    def __init__(self, size: int, time_limit: float | None = None, home: Path = HOME) -> None:
        self.size, self._time_limit, self._home = size, time_limit, home
        self._memory = free_memory()
        self._workers: list[Worker] = []
        self._inbox = SimpleQueue[tuple[Worker, Event | None]]()

    @property
    def running(self) -> list[Job]:
        return [assignment.job for assignment in self._assignments]

    def has_room_for(self, job: Job) -> bool:
        running = self.running
        fits = sum(each.needs.memory for each in [*running, job]) <= self._memory
        has_card = job.run_key.device != "cuda" or bool(self._free_cards())
        return not running or (len(running) < self.size and fits and has_card)

    def warm_up(self) -> None:
        """Start a worker before there is a job for it."""
        self._workers.append(Worker(self._inbox, self._home))

    def submit(self, assignment: Assignment, setup: Setup) -> None:
        if assignment.job.run_key.device == "cuda":
            assignment = assignment._replace(card=min(self._free_cards(), default=0))
        self._idle_worker(setup).assign(assignment, setup)

    def call(self, calls: Sequence[Call], setup: Setup) -> list[Any]:
        """What each call returns, or its `Failed`. No job may be running."""
        waiting, answers = list(reversed(calls)), dict[int, Any]()
        workers = min(self.size, math.ceil(len(calls) / CALLS_PER_WORKER))
        while len(answers) < len(calls):
            while waiting and len(calls) - len(waiting) - len(answers) < workers:
                self._idle_worker(setup).assign(waiting.pop(), setup)
            for call, news in self._poll(0.25):
                if isinstance(news, Returned | Failed):
                    answers[id(call)] = news.value if isinstance(news, Returned) else news
        return [answers[id(call)] for call in calls]

    def news(self, timeout: float) -> Iterator[tuple[Job, Event]]:
        for assignment, news in self._poll(timeout):
            assert isinstance(assignment, Assignment)
            yield assignment.job, news

    def stop(self) -> None:
        for worker in self._workers:
            if worker.assignment:
                worker.send(STOP)

    def close(self) -> None:
        for worker in list(self._workers):
            self._dismiss(worker)

    @property
    def _assignments(self) -> list[Assignment]:
        return [w.assignment for w in self._workers if isinstance(w.assignment, Assignment)]

    def _idle_worker(self, setup: Setup) -> Worker:
        for worker in [worker for worker in self._workers if not worker.assignment]:
            if worker.process.poll() is not None or not worker.can_take(setup):
                self._dismiss(worker)
        if all(worker.assignment for worker in self._workers):
            self.warm_up()
        return next(worker for worker in self._workers if not worker.assignment)

    def _poll(self, timeout: float) -> Iterator[tuple[Assignment | Call, Event]]:
        with suppress(Empty):
            worker, news = self._inbox.get(timeout=timeout)
            if worker.assignment and worker in self._workers:
                yield worker.assignment, self._heard(worker, news)
        for worker in list(self._workers) if self._time_limit and self._inbox.empty() else ():
            seconds = time.monotonic() - (worker.started or time.monotonic())
            if worker.assignment and self._time_limit and seconds > self._time_limit:
                self._dismiss(worker)
                late = f"it passed the time limit of {self._time_limit:g} seconds"
                yield worker.assignment, Failed(late, is_timeout=True)

    def _heard(self, worker: Worker, news: Event | None) -> Event:
        if news is None:
            self._dismiss(worker)
            code = worker.process.returncode
            return Failed(f"its worker died ({'signal' if code < 0 else 'status'} {abs(code)})")
        if isinstance(news, Started | Compiling):
            worker.started = time.monotonic() if isinstance(news, Started) else None
        elif isinstance(news, Ending):
            worker.assignment = None
            if isinstance(news, Failed):  # What broke may have left the process in any state.
                self._dismiss(worker)
        return news

    def _dismiss(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.kill()

    def _free_cards(self) -> set[int]:
        import torch

        taken = {each.card for each in self._assignments if each.job.run_key.device == "cuda"}
        return set(range(torch.cuda.device_count())) - taken
