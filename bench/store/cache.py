"""A run's dealings with its results folder: what is there already, and what is added."""

import math
import tempfile
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from bench.planning.job import Job
from bench.store.baselines import shipped_folder, why_outdated
from bench.store.files import write_atomically
from bench.store.folder import SOURCES, policy_path, read_folder, read_result, write_result
from bench.store.inventory import unfinished_cohorts
from bench.store.records import agree
from bench.store.result import Result, RunKey, Scale
from bench.store.workspace import Workspace


class ResultCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[tuple[str, str], dict[Path, Result]] = defaultdict(dict)
        for path, result in read_folder(folder).items():
            self._files[result.algo, result.env][path] = result
        self._unfinished = [run_key for _, run_key, _ in unfinished_cohorts(folder)]
        shipped = shipped_folder()
        self._is_shipped = shipped is not None and shipped.resolve() == folder.resolve()

    @property
    def results(self) -> list[Result]:
        return [result for files in self._files.values() for result in files.values()]

    def run_keys(self, env: str) -> list[RunKey]:
        """A task's results, the last used first, and then its cohorts that were only begun."""
        results = [result for result in self.results if result.env == env]
        results.sort(key=lambda result: result.last_used, reverse=True)
        return [*results, *(run_key for run_key in self._unfinished if run_key.env == env)]

    def find(self, job: Job) -> Path | None:
        """The file of the stored result that has this job's seeds, if there is one."""
        run_key = job.run_key
        files = self._files[run_key.algo, run_key.env]
        matches = [
            path
            for path, result in files.items()
            if result.error is None and set(run_key.seeds) <= set(result.seeds)
            if result.series == run_key.series or self._still_holds(result, job)
        ]
        return max(matches, key=lambda path: len(files[path].seeds), default=None)

    def reuse(self, job: Job) -> Result | None:
        """The result that `find` finds, marked as this run's."""
        run_key, path = job.run_key, self.find(job)
        if path is None:
            return None
        files = self._files[run_key.algo, run_key.env]
        changes = self._updates(files[path], job)
        if not set(run_key.suites) <= set(files[path].suites):
            changes["suites"] = sorted({*files[path].suites, *run_key.suites})
        if run_key.tuning and run_key.tuning != files[path].tuning:
            changes["tuning"] = run_key.tuning  # Tuning ended on the settings that it began with.
        if changes:
            files[path] = files[path].model_copy(update=changes)
            with suppress(OSError):  # A read-only folder still serves.
                write_result(path, files[path])
        if (space := Workspace(path)).has_leftovers:  # A run was killed as it tidied up.
            with suppress(OSError):
                if space.claim():
                    space.finish()
        if files[path].series != run_key.series:  # A shipped row, which stands for this revision.
            identity = ("settings", "code", "task_record", "algo_record", "cohort_size", "device")
            return files[path].model_copy(update={key: getattr(run_key, key) for key in identity})
        return files[path]

    def _still_holds(self, result: Result, job: Job) -> bool:
        """In the folder of the shipped results, their own rule decides."""
        is_candidate = self._is_shipped and result.protocol == job.run_key.protocol
        return is_candidate and why_outdated(result, job.run_key, job.defaults) is None

    def _updates(self, result: Result, job: Job) -> dict[str, object]:
        """What reports must learn from this run, though the scores stay."""
        run_key, changes = job.run_key, dict[str, object]()
        if job.scale is not None:
            scale = job.scale.model_copy(update={"random": result.scale.random})
            if not _is_same_reference(scale, result.scale):
                changes["scale"] = scale
                if result.recipe and run_key.recipe:
                    changes["recipe"] = result.recipe.model_copy(
                        update={"task": run_key.recipe.task}
                    )
        on_task = [r for r in self.run_keys(run_key.env) if isinstance(r, Result)]
        on_task = [other for other in on_task if other.task_key == run_key.task_key]
        checked = (r.outdated_baselines for r in on_task if r.outdated_baselines is not None)
        if run_key.outdated_baselines not in (None, next(checked, {})):
            changes["outdated_baselines"] = run_key.outdated_baselines
        latest = next(other for other in on_task if other.algo == run_key.algo)
        is_undone = latest.series != result.series or not agree(
            on_task[0].task_record, run_key.task_record
        )
        return changes | {"reused": datetime.now(UTC)} if changes or is_undone else {}

    def workspace(self, job: Job) -> Workspace:
        return Workspace(self.folder / job.run_key.path)

    def keep_source(self, job: Job) -> None:
        """Copy the user's code into the folder, as the plan saw it."""
        for name, text in job.copies.items():
            assert job.run_key.recipe is not None
            path = self.folder / SOURCES / str(job.run_key.recipe.source) / name
            if not path.exists():
                write_atomically(path, text.encode())

    def finished_meanwhile(self, job: Job) -> Result | None:
        """The job's result, if another run has stored it since this one looked."""
        path = self.folder / job.run_key.path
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


def _is_same_reference(one: Scale, other: Scale) -> bool:
    if one.reference is None or other.reference is None:
        return one.reference is other.reference
    return one.source == other.source and math.isclose(one.reference, other.reference)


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
