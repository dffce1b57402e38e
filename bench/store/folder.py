"""A folder of results. Copying folders together merges them."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from bench.errors import UsageError
from bench.store.files import write_atomically
from bench.store.result import FORMAT, Result

SOURCES = "sources"
"""Where a results folder keeps copies of the user's code."""

log = logging.getLogger("bench")


def policy_path(result_path: Path) -> Path:
    """The final policies of a cohort lie beside its result."""
    return result_path.with_suffix(".policy.pt")


def sources_folder(result_path: Path) -> Path:
    """Where the code is kept for a result, which lies in `TASK/ALGORITHM/` of its folder."""
    return result_path.parent.resolve().parent.parent / SOURCES


def write_result(path: Path, result: Result) -> None:
    write_atomically(path, result.model_dump_json().encode() + b"\n")


def read_folders(folders: Iterable[str | Path]) -> dict[Path, Result]:
    """Every result under the folders, by its file. It is an error if there is none."""
    roots = [Path(folder) for folder in folders]
    found: dict[Path, Result] = {}
    for root in roots:
        if not root.is_dir():
            raise UsageError(f"there is no results folder {str(root)!r}")
        found |= read_folder(root)
    if not found:
        names = ", ".join(repr(str(root)) for root in roots)
        raise UsageError(f"there are no results in {names}. Make some with `python -m bench run`")
    return found


def read_folder(folder: Path) -> dict[Path, Result]:
    """Every result under the folder, by its file. A damaged file is named and skipped."""
    found = {}
    for path in sorted(folder.rglob("*.json")):
        try:
            if result := read_result(path):
                found[path] = result
        except UsageError:
            raise
        except (OSError, ValueError) as error:
            is_gone = isinstance(error, FileNotFoundError | IsADirectoryError)
            if isinstance(error, OSError) and not is_gone and path.match("*-seeds-*.json"):
                raise  # The file may be sound, and a run would train it again and overwrite it.
            log.warning("skipped the damaged result file %s: %s", path, _cause(error))
    return found


def read_result(path: Path) -> Result | None:
    """The result in a file, or None if the file holds some other JSON."""
    data = json.loads(path.read_bytes())
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        return None
    if data["format"] > FORMAT:
        raise UsageError(
            f"{path} has result format {data['format']}, and this Cohort reads up to {FORMAT}. "
            "Upgrade Cohort to read it."
        )
    return Result.model_validate(data)


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
    return str(error)
