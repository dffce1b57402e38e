"""The results that come with Cohort, and the rule for whether they still hold."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench.store.files import slug
from bench.store.folder import read_folder
from bench.store.result import Heading, Result
from bench.store.selection import same_random_score

_PACKAGE = Path(__file__).parents[1]
FOLDERS = [_PACKAGE / "baselines", _PACKAGE.parent / "results" / "baselines"]
"""In a wheel, and in a checkout."""
MARK = " (shipped)"
OF_TASK = "the task behaves differently"

_REMOVED = object()


def shipped_folder() -> Path | None:
    return next((folder for folder in FOLDERS if folder.is_dir()), None)


def shipped_results(env: str, algo: str | None = None) -> list[Result]:
    """Those on one task. Reading them all would take a second.

    They come without their times: a processor of the same name does not make it the same machine.
    """
    if (folder := shipped_folder()) is None:
        return []
    found = read_folder(folder / slug(env) / (slug(algo) if algo else "")).values()
    return [result.model_copy(update={"seconds": [], "phases": {}}) for result in found]


def why_outdated(row: Result, now: Heading, defaults: Mapping[str, Any]) -> str | None:
    """Why a shipped row no longer holds, given the same row as it would be trained now.

    Fingerprints of code do not count. A hyperparameter that the row lacks must have its default.
    """
    if reason := why_task_differs(row, now):
        return reason
    then = {**defaults, **row.settings}
    if changed := sorted(key for key in then if then[key] != now.settings.get(key, _REMOVED)):
        return f"its hyperparameters differ in {', '.join(changed)}"
    if row.algo_record is None or now.algo_record is None:
        return "it has no record"
    difference = row.algo_record.difference(now.algo_record)
    return difference and f"the algorithm behaves differently: {difference}"


def why_task_differs(row: Result, other: Heading) -> str | None:
    """The part of `why_outdated` that any other row on the task can tell."""
    if row.task_record is not None and other.task_record is not None:
        difference = row.task_record.difference(other.task_record)
    elif isinstance(other, Result) and not same_random_score(row, other):
        difference = "the random policy's score differs"
    else:
        return None
    return difference and f"{OF_TASK}: {difference}"
