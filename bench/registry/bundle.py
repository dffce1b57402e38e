"""A job and its code in a form that names no place, so that another machine can run it."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.execution.messages import Setup
from bench.planning.job import Job
from bench.records.inputs import Code
from bench.registry.fingerprint import HOME, PACKAGES, import_root, is_users
from bench.store.files import digest
from bench.suites.model import TaskSpec

USERS = "user"
"""The folder of a parcel that holds the user's files."""


@dataclass(frozen=True)
class Parcel:
    job: Job
    """Its references to the user's files start with `USERS`."""
    files: dict[str, str]
    import_path: list[str]

    def unpack(self, under: Path) -> tuple[Job, Path, list[str]]:
        """The job as it can run here, the folder of the files, and what to import from."""
        home = under / f"cohort-{digest(self.files)}"
        if not home.is_dir():  # It is kept, so that compiled kernels serve later jobs.
            draft = Path(tempfile.mkdtemp(dir=under))
            for name, text in self.files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_text(text, "utf-8")
            try:
                draft.rename(home)
            except OSError:  # Another job was quicker.
                shutil.rmtree(draft)

        def placed(reference: str) -> str:
            is_ours = reference.partition(".py:")[0] + ".py" in self.files
            return str(home / reference) if is_ours else reference

        return _rewritten(self.job, placed), home, [str(home / at) for at in self.import_path]


class Layout:
    """Names for the user's files that keep their places relative to each other, and no more."""

    def __init__(self, files: Iterable[Path], import_path: Iterable[str]) -> None:
        self.users = [path for path in files if is_users(path)]
        homes = {import_root(path) for path in self.users}
        entries = dict.fromkeys(Path(entry).resolve() for entry in import_path)
        roots = [entry for entry in entries if any(home.is_relative_to(entry) for home in homes)]
        self.names: dict[Path, str] = {}
        if self.users:
            anchor = Path(os.path.commonpath([*roots, *homes]))
            places = [*self.users, *roots]
            self.names = {at: (USERS / at.relative_to(anchor)).as_posix() for at in places}
        self.import_path = [self.names[root] for root in roots]

    def portable(self, reference: str) -> str:
        file, found, rest = reference.partition(".py:")
        path = Path(f"{file}.py")
        return f"{self.names[path]}:{rest}" if found and path in self.names else reference


def pack(job: Job, setup: Setup) -> Parcel:
    """The job, with Cohort's own source and the user's files, as the plan saw them."""
    ours = [path for name in PACKAGES for path in (HOME / name).rglob("*") if _is_source(path)]
    layout = Layout(setup.sources, setup.import_path)
    layout.names |= {path: path.relative_to(HOME).as_posix() for path in ours}
    files = {
        layout.names[path]: setup.sources.get(path) or path.read_text("utf-8")
        for path in [*ours, *layout.users]
    }
    return Parcel(_rewritten(job, layout.portable), files, layout.import_path)


def _is_source(path: Path) -> bool:
    return path.suffix in (".py", ".toml") and path.is_file()


def _rewritten(job: Job, rewrite: Callable[[str], str]) -> Job:
    algorithm, task = rewrite(job.algorithm), rewritten_task(job.task, rewrite)
    return replace(job, algorithm=algorithm, task=task, task_code=Code(), algorithm_code=Code())


def rewritten_task(task: TaskSpec, rewrite: Callable[[str], str]) -> TaskSpec:
    """The task, with each reference to an environment or a wrapper passed through `rewrite`."""

    def sources(value: Any) -> Any:
        if isinstance(value, list):
            return [sources(part) for part in value]
        if isinstance(value, dict) and "source" in value:
            wrappers = {key: sources(part) for key, part in value.items() if key != "kwargs"}
            return value | wrappers | {"source": rewrite(value["source"])}
        return value

    return TaskSpec.model_validate(sources(task.model_dump(exclude_defaults=True)))
