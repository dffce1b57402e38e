"""Runs jobs on a Dask distributed scheduler. Code goes out, and results come back, over it."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from bench.errors import UsageError, one_line
from bench.execution.local_pool import Pool
from bench.execution.messages import (
    Assignment,
    Ending,
    Event,
    Failed,
    Finished,
    Progress,
    RandomScore,
    Setup,
)
from bench.machine import commit, versions
from bench.planning.job import Job
from bench.registry.bundle import Parcel, pack

CONNECT_SECONDS = 10
CORE_LIBRARIES = ("python", "cohort-rl", "torch", "numpy", "numba", "gymnasium")


class Cluster:
    """An `Executor`. Dask runs a lost worker's job again elsewhere, from its first step."""

    def __init__(self, address: str, time_limit: float | None = None) -> None:
        if find_spec("distributed") is None:
            raise UsageError('--cluster needs an extra: pip install ".[cluster]"')
        from distributed import Client

        self._time_limit, self._topic = time_limit, f"cohort-{uuid.uuid4().hex}"
        self._jobs: dict[str, tuple[Job, Any]] = {}
        self._inbox = SimpleQueue[tuple[str, Event | None]]()
        self._submitted = 0
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"no Dask scheduler answers at {address!r}") from error
        try:
            self._require_same_versions()
        except UsageError:
            self.close()
            raise
        self._client.subscribe_topic(self._topic, self._overhear)
        self._threads = sum(self._client.nthreads().values())

    @property
    def size(self) -> int:
        # One more than can run, which is what makes an adaptive cluster grow.
        return self._threads + 1

    @property
    def running(self) -> list[Job]:
        return [job for job, _ in self._jobs.values()]

    def has_room_for(self, job: Job) -> bool:
        return len(self._jobs) < self.size

    def submit(self, assignment: Assignment, setup: Setup) -> None:
        self._submitted += 1
        key, parcel = f"{self._topic}-{self._submitted}", pack(assignment.job, setup)
        errand = _RemoteJob(parcel, versions(), self._time_limit, self._topic, key)
        future = self._client.submit(errand, key=key, pure=False)
        self._jobs[key] = assignment.job, future
        future.add_done_callback(lambda _: self._inbox.put((key, None)))

    def news(self, timeout: float) -> Iterator[tuple[Job, Event]]:
        try:
            key, news = self._inbox.get(timeout=timeout)
        except Empty:
            if self._client.status != "running":
                raise ConnectionError("the Dask scheduler has gone") from None
            self._threads = sum(self._client.nthreads().values())
            return
        if key in self._jobs:
            job, future = self._jobs[key] if news is not None else self._jobs.pop(key)
            yield job, news if news is not None else _ending(job, future)

    def stop(self) -> None:
        self._client.cancel([future for _, future in self._jobs.values()])
        self._jobs.clear()

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()

    def _overhear(self, event: tuple[float, Any]) -> None:
        match event[1]:
            case key, steps, curves, share:
                self._inbox.put((key, Progress(steps, dict(curves) if curves else None, share)))
            case key, share, score:
                self._inbox.put((key, RandomScore(share, score)))

    def _require_same_versions(self) -> None:
        for worker, theirs in self._client.run(versions, on_error="return").items():
            if not isinstance(theirs, dict):
                raise UsageError(f"the worker {worker} cannot import Cohort: install it there")
            if problem := mismatch(versions(), theirs):
                raise UsageError(f"the worker {worker} {problem}. Install the same versions")


def mismatch(ours: dict[str, str], theirs: dict[str, str]) -> str | None:
    """How a worker's libraries differ from ours. An extra may be missing on either side."""

    def release(name: str, version: str) -> str:
        return ".".join(version.split(".")[:2]) if name == "python" else version.partition("+")[0]

    differences = [
        f"{name} {theirs.get(name, 'missing')}, not {version}"
        for name, version in ours.items()
        if name in CORE_LIBRARIES or name in theirs
        if release(name, version) != release(name, theirs.get(name, ""))
    ]
    return f"has {'; '.join(differences)}" if differences else None


class _RemoteJob:
    """What a Dask worker runs. It trains in a process of its own, as a local run does."""

    def __init__(
        self, parcel: Parcel, expected: dict[str, str], limit: float | None, topic: str, key: str
    ) -> None:
        self.parcel, self.expected, self.limit = parcel, expected, limit
        self.topic, self.key = topic, key

    def __call__(self) -> Ending:
        from distributed import get_worker

        worker: Any = get_worker()
        if problem := mismatch(self.expected, versions()):  # It may have joined late.
            return Failed(f"its worker {problem}")
        job, home, import_path = self.parcel.unpack(Path(worker.local_directory))
        with closing(Pool(1, self.limit, home)) as pool:
            pool.submit(Assignment(job), Setup({}, [str(home), *import_path, *sys.path]))
            while getattr(worker.state.tasks.get(self.key), "state", "cancelled") != "cancelled":
                for _, news in pool.news(1.0):
                    if isinstance(news, Progress):
                        curves = list((news.curves or {}).items())
                        worker.log_event(self.topic, (self.key, news.steps, curves, news.share))
                    elif isinstance(news, RandomScore):
                        worker.log_event(self.topic, (self.key, *news))
                    elif isinstance(news, Ending):
                        return news
        return Failed("it was cancelled")


def _ending(job: Job, future: Any) -> Ending:
    try:
        ending: Ending = future.result()
    except Exception as error:
        return Failed(f"the cluster lost it: {one_line(error).partition(':')[0]}", one_line(error))
    if isinstance(ending, Finished):  # The code came from here, so the commit is ours.
        provenance = ending.result.provenance | {"commit": commit()}
        # The names of files that were read over there would mean nothing here.
        records = {key: getattr(job.run_key, key) for key in ("task_record", "algo_record")}
        changes = records | {"provenance": provenance}
        return ending._replace(result=ending.result.model_copy(update=changes))
    return ending
