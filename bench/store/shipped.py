"""The frozen results that come with Cohort."""

from pathlib import Path

from bench.store.files import slug
from bench.store.folder import read_folder
from bench.store.result import Result

_PACKAGE = Path(__file__).parents[1]
FOLDERS = [_PACKAGE / "baselines", _PACKAGE.parent / "results" / "baselines"]
"""In a wheel, and in a checkout."""
MARK = " (shipped)"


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
