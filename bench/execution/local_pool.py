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
from functools import cached_property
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
    Started,
)
from bench.machine import end_descendants, free_memory
from bench.planning.gpu_memory import free_gpu_memory, suitable_gpus
from bench.planning.job import Job
from bench.registry.bundle import CodeBundle
from bench.registry.fingerprint import HOME, Sources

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

    def submit(self, assignment: Assignment) -> None: ...

    def poll(self, timeout: float) -> Iterator[tuple[Job, Event]]:
        """What has happened, after waiting up to `timeout` seconds for anything."""

    def stop(self) -> None:
        """Ask every running job to save itself and end."""

    def close(self) -> None: ...


class Worker:
    """The parent's end of one process.

    It is spawned as a fresh interpreter, never forked, and does not import the user's script.
    """

    def __init__(
        self, inbox: "SimpleQueue[tuple[Worker, Event | None]]", home: Path, env: dict[str, str]
    ) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, str(home)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env,
        )
        self._sources: Sources = {}
        self._import_path: set[str] = set()
        self.assignment: Assignment | Call | None = None
        self.started: float | None = None
        """When its job began, once its imports were done."""
        self.gpu: int | None = None
        """The GPU that it has used. It holds memory there until it ends."""
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()

    def can_take(self, bundle: CodeBundle) -> bool:
        """Whether what it may have imported so far is what this bundle would import."""
        same_text = (self._sources.get(file, text) == text for file, text in bundle.sources.items())
        return all(same_text) and self._import_path <= set(_import_path(bundle))

    def assign(self, assignment: Assignment | Call) -> None:
        import_path = _import_path(assignment.bundle)
        self._sources, self._import_path = (
            self._sources | assignment.bundle.sources,
            set(import_path),
        )
        self.assignment, self.started, self.gpu = assignment, None, _gpu_of(assignment)
        self.send((import_path, assignment))

    def send(self, message: Any) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):  # If it has died, its listener will say so.
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()

    def kill(self) -> None:
        if self.process.poll() is None:
            end_descendants(self.process.pid)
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


class LocalPool:
    """Up to `size` workers, as far as memory and GPUs allow, started as they are needed."""

    def __init__(self, size: int, time_limit: float | None = None, home: Path = HOME) -> None:
        self.size, self._time_limit, self._home = size, time_limit, home
        self._memory = free_memory()
        # Taken before planning imports users' code, which may set variables.
        self._env = os.environ | WORKER_ENVIRONMENT
        self._workers: list[Worker] = []
        self._inbox = SimpleQueue[tuple[Worker, Event | None]]()

    @property
    def running(self) -> list[Job]:
        return [assignment.job for assignment in self._assignments]

    def has_room_for(self, job: Job) -> bool:
        running = self.running
        fits = sum(each.needs.memory for each in [*running, job]) <= self._memory
        has_gpu = job.run_key.device != "cuda" or bool(self._free_gpus(job))
        return not running or (len(running) < self.size and fits and has_gpu)

    def start_worker(self) -> None:
        self._workers.append(Worker(self._inbox, self._home, self._env))

    def submit(self, assignment: Assignment) -> None:
        if assignment.job.run_key.device == "cuda":
            assignment = assignment._replace(gpu=next(iter(self._free_gpus(assignment.job)), 0))
        self._assign(assignment)

    def call(self, calls: Sequence[Call]) -> list[Any]:
        """What each call returns, or else an exception. No job may be running."""
        waiting, answers = list(reversed(calls)), dict[int, Any]()
        worth_starting = min(self.size, math.ceil(len(calls) / CALLS_PER_WORKER))
        workers = max(len(self._workers), worth_starting)
        while len(answers) < len(calls):
            while waiting and len(calls) - len(waiting) - len(answers) < workers:
                self._assign(waiting.pop())
            for call, event in self._poll(0.25):
                if isinstance(event, Returned):
                    answers[id(call)] = event.value
                elif isinstance(event, Failed):
                    answers[id(call)] = (TimeoutError if event.is_timeout else RuntimeError)(
                        event.error
                    )
        return [answers[id(call)] for call in calls]

    def poll(self, timeout: float) -> Iterator[tuple[Job, Event]]:
        for assignment, event in self._poll(timeout):
            assert isinstance(assignment, Assignment)
            yield assignment.job, event

    def stop(self) -> None:
        for worker in self._workers:
            if worker.assignment:
                worker.send(STOP)

    def close(self) -> None:
        for worker in list(self._workers):
            self._remove(worker)

    @property
    def _assignments(self) -> list[Assignment]:
        return [w.assignment for w in self._workers if isinstance(w.assignment, Assignment)]

    @property
    def _idle(self) -> list[Worker]:
        return [worker for worker in self._workers if not worker.assignment]

    def _assign(self, assignment: Assignment | Call) -> None:
        for worker in self._idle:
            if worker.process.poll() is not None or not worker.can_take(assignment.bundle):
                self._remove(worker)
        # One worker at most holds memory on a GPU, and it does no other work.
        gpu = _gpu_of(assignment)
        able = [w for w in self._idle if w.gpu == gpu] or [w for w in self._idle if w.gpu is None]
        if not able:
            for worker in self._idle[:1]:
                self._remove(worker)
            self.start_worker()
        (able or self._workers[-1:])[0].assign(assignment)

    def _poll(self, timeout: float) -> Iterator[tuple[Assignment | Call, Event]]:
        with suppress(Empty):
            worker, event = self._inbox.get(timeout=timeout)
            if worker.assignment and worker in self._workers:
                yield worker.assignment, self._handle(worker, event)
        for worker in list(self._workers) if self._time_limit and self._inbox.empty() else ():
            seconds = time.monotonic() - (worker.started or time.monotonic())
            if isinstance(worker.assignment, Assignment):
                seconds /= len(worker.assignment.job.members)
            if worker.assignment and self._time_limit and seconds > self._time_limit:
                self._remove(worker)
                late = f"it passed the time limit of {self._time_limit:g} seconds"
                yield worker.assignment, Failed(late, is_timeout=True)

    def _handle(self, worker: Worker, event: Event | None) -> Event:
        if event is None:
            self._remove(worker)
            code = worker.process.returncode
            return Failed(f"its worker died ({'signal' if code < 0 else 'status'} {abs(code)})")
        if isinstance(event, Started | Compiling):
            worker.started = time.monotonic() if isinstance(event, Started) else None
        elif isinstance(event, Ending):
            worker.assignment = None
            if isinstance(event, Failed):  # What broke may have left the process in any state.
                self._remove(worker)
        return event

    def _remove(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.kill()

    def _free_gpus(self, job: Job) -> list[int]:
        """Those that have room for the job, and train no other."""
        taken = set(map(_gpu_of, self._assignments))
        suitable = suitable_gpus(job.needs.gpu_memory, self._gpu_memory)
        return [gpu for gpu in suitable if gpu not in taken]

    @cached_property
    def _gpu_memory(self) -> list[int]:
        """Read before the first job on a GPU, so that none of it is our workers'."""
        return free_gpu_memory()


def _gpu_of(assignment: Assignment | Call) -> int | None:
    if isinstance(assignment, Assignment) and assignment.job.run_key.device == "cuda":
        return assignment.gpu
    return None


def _import_path(bundle: CodeBundle) -> list[str]:
    folders = (str(bundle.places[name]) for name in bundle.import_path if name in bundle.places)
    return [*(folder for folder in folders if folder not in sys.path), *sys.path]
