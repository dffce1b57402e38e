"""What a result keeps so that another machine can train it again, and how that is read back."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from pydantic import ValidationError

from bench.errors import UsageError
from bench.planning.job import Job, ResourceEstimate
from bench.planning.resources import PROCESS_BYTES
from bench.registry.algorithms import Algorithm, name_of, names_itself
from bench.registry.bundle import USERS, Layout, Parcel, rewritten_task
from bench.registry.fingerprint import HOME, Sources
from bench.registry.pickled_agents import PICKLED
from bench.store.files import digest
from bench.store.folder import SOURCES, sources_folder
from bench.store.result import Recipe, Result, RunKey
from bench.suites.model import TaskSpec

PICKLE_FILE = "class.pickled"
"""Holds a class that came from a script or a notebook."""


def write_recipe(
    algorithm: Algorithm, task: TaskSpec, files: Sequence[Path], sources: Sources
) -> tuple[Recipe | None, dict[str, str]]:
    """The recipe and the user's files. There is none if the task's arguments name a place."""
    layout = Layout(files, sys.path)
    added = [path for path in files if _is_added(path, sources[path])]
    layout.names |= {path: f"{USERS}/algos/{path.name}" for path in added}
    copies = {layout.names[path]: sources[path] for path in [*layout.users, *added]}
    reference = layout.portable(algorithm.source)
    if algorithm.pickled:
        reference = PICKLE_FILE
        copies |= {PICKLE_FILE: algorithm.source} | _script()
    elif ".py:" not in reference and (own := layout.names.get(algorithm.files[0].resolve())):
        reference = f"{own}:{algorithm.agent.__name__}"
    elif reference.startswith(str(HOME / "algos")):
        reference = name_of(algorithm.files[0].stem)
    table = rewritten_task(task, layout.portable).model_dump(exclude_defaults=True)
    if not all(map(_is_portable, _leaves([reference, table]))):
        return None, {}
    import_path = list(dict.fromkeys([*layout.import_path, *([USERS] if added else [])]))
    source = digest(copies) if copies else None
    return Recipe(algorithm=reference, task=table, source=source, import_path=import_path), copies


def read_recipe(result: Result, path: Path) -> Parcel:
    """The job of the result in the file `path`, with the code that its folder keeps for it."""
    recipe = result.recipe
    if recipe is None:
        raise UsageError("it keeps no recipe")
    files = {} if recipe.source is None else _read_source(sources_folder(path) / recipe.source)

    def inside(reference: str) -> str:
        file, found, _ = f"{reference}:".partition(".py:")
        if found and f"{file}.py" not in files:
            raise UsageError(f"it needs {file + '.py'!r}, which is not among its folder's sources")
        return reference

    try:
        task = rewritten_task(TaskSpec.model_validate(recipe.task), inside)
    except ValidationError:
        raise UsageError("its recipe's task cannot be read") from None
    if not all(
        _is_portable(entry) and ".." not in Path(entry).parts for entry in recipe.import_path
    ):
        raise UsageError("its recipe imports from outside its folder")
    algorithm = inside(recipe.algorithm)
    if algorithm == PICKLE_FILE:
        algorithm = files.get(PICKLE_FILE, "")
        if not algorithm.startswith(PICKLED):
            raise UsageError(f"its {PICKLE_FILE} is missing or damaged")
    run_key = RunKey(**{name: getattr(result, name) for name in RunKey.model_fields})
    # Its inputs may differ here. Whether that matters is for the scores to show.
    for field in ("task_record", "algo_record"):
        if record := getattr(run_key, field):
            run_key = run_key.model_copy(update={field: record.model_copy(update={"inputs": {}})})
    needs = ResourceEstimate(max(sum(result.phases.values()), 1.0), PROCESS_BYTES, 0, 0)
    return Parcel(Job(run_key, algorithm, task, needs), files, recipe.import_path)


def _read_source(home: Path) -> dict[str, str]:
    files = {}
    for path in sorted(home.rglob("*")):
        if path.suffix == ".py" or path.name == PICKLE_FILE:
            if not path.resolve().is_relative_to(home):
                raise UsageError(f"{SOURCES}/{home.name} has a link that leads out of it")
            files[path.relative_to(home).as_posix()] = path.read_text("utf-8", "replace")
    if not files:
        raise UsageError(f"its code, {SOURCES}/{home.name}, is missing")
    return files


def _is_added(path: Path, text: str) -> bool:
    """Whether a file in `algos/` is one that another installation of Cohort may not have."""
    if path.parent != HOME / "algos" or path.stem in ("__init__", "agent"):
        return False
    if not (HOME / "pyproject.toml").is_file():
        return names_itself(path)
    return names_itself(path) or text != _committed(path.name)


@cache
def _committed(name: str) -> str | None:
    command = ["git", "show", f"HEAD:./algos/{name}"]
    try:
        return subprocess.check_output(
            command, cwd=HOME, encoding="utf-8", stderr=subprocess.DEVNULL
        )
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def _script() -> dict[str, str]:
    """The running script, for a reader. It is its pickle that is run."""
    path = Path(getattr(sys.modules.get("__main__"), "__file__", None) or "")
    is_script = path.suffix == ".py" and path.stem != "__main__" and path.is_file()
    return {f"script/{path.name}": path.read_text("utf-8", "replace")} if is_script else {}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


def _is_portable(value: Any) -> bool:
    if isinstance(value, str):
        return not (PurePosixPath(value).is_absolute() or PureWindowsPath(value).drive)
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
