"""A run's dealings with its results folder: what is there already, and what is added."""

import tempfile
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from bench.harness.job import Job
from bench.store.files import write_atomically
from bench.store.folder import SOURCES, policy_path, read_folder, read_result, write_result
from bench.store.result import Result
from bench.store.workspace import Workspace


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[tuple[str, str], dict[Path, Result]] = defaultdict(dict)
        for path, result in read_folder(folder).items():
            self._files[result.algo, result.env][path] = result

    @property
    def results(self) -> list[Result]:
        return [result for files in self._files.values() for result in files.values()]

    def find(self, job: Job) -> Path | None:
        """The file of the stored result that has this job's seeds, if there is one."""
        heading = job.heading
        files = self._files[heading.algo, heading.env]
        matches = [
            path
            for path, result in files.items()
            if result.series == heading.series and result.error is None
            if set(heading.seeds) <= set(result.seeds)
        ]
        return max(matches, key=lambda path: len(files[path].seeds), default=None)

    def reuse(self, job: Job) -> Result | None:
        """The result that `find` finds, marked as this run's."""
        heading, path = job.heading, self.find(job)
        if path is None:
            return None
        files = self._files[heading.algo, heading.env]
        rivals = [result for result in files.values() if result.protocol == heading.protocol]
        changes: dict[str, object] = {}
        if max(rivals, key=lambda result: result.last_used).series != heading.series:
            changes["reused"] = datetime.now(UTC)  # An edit was undone: reports must follow.
        if not set(heading.suites) <= set(files[path].suites):
            changes["suites"] = sorted({*files[path].suites, *heading.suites})
        if heading.tuning and heading.tuning != files[path].tuning:
            changes["tuning"] = heading.tuning  # Tuning ended on the settings that it began with.
        if changes:
            files[path] = files[path].model_copy(update=changes)
            with suppress(OSError):  # A read-only folder still serves.
                write_result(path, files[path])
        if (space := Workspace(path)).has_leftovers:  # A run was killed as it tidied up.
            with suppress(OSError):
                if space.claim():
                    space.finish()
        return files[path]

    def workspace(self, job: Job) -> Workspace:
        return Workspace(self.folder / job.heading.path)

    def keep_source(self, job: Job) -> None:
        """Copy the user's code into the folder, as the plan saw it."""
        for name, text in job.copies.items():
            assert job.heading.recipe is not None
            path = self.folder / SOURCES / str(job.heading.recipe.source) / name
            if not path.exists():
                write_atomically(path, text.encode())

    def finished_meanwhile(self, job: Job) -> Result | None:
        """The job's result, if another run has stored it since this one looked."""
        path = self.folder / job.heading.path
        with suppress(OSError, ValueError):
            if (result := read_result(path)) and result.error is None:
                self._files[result.algo, result.env][path] = result
                return self.reuse(job)
        return None

    def add(self, result: Result, policies: bytes | None = None) -> None:
        """Store a result. If the folder cannot take it, put it by elsewhere and raise OSError."""
        try:
            _store(self.folder, result, policies)
        except OSError as error:
            problem = f"cannot write to {str(self.folder)!r}: {error.strerror}"
            raise OSError(f"{problem}. {_put_by(result, policies)}") from error
        self._files[result.algo, result.env][self.folder / result.path] = result


def _store(folder: Path, result: Result, policies: bytes | None) -> None:
    if policies is not None:  # First, so that a result never lacks its policies.
        write_atomically(policy_path(folder / result.path), policies)
    write_result(folder / result.path, result)


def _put_by(result: Result, policies: bytes | None) -> str:
    try:
        spare = Path(tempfile.mkdtemp(prefix="cohort-results-"))
        _store(spare, result, policies)
    except OSError:
        return "What was stored before is safe, and the same command goes on from there"
    return f"The result of {result} is in {spare}: copy that folder's contents there"
