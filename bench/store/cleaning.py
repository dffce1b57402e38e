"""`bench.clean`: removes from a results folder what no longer counts."""

import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from bench.store.folder import DEFAULT_RESULTS, SOURCES, policy_path, read_result, sources_folder
from bench.store.inventory import Entry, pair_of, status
from bench.store.result import Result
from bench.store.workspace import Workspace

_DIGEST = re.compile(r"[0-9a-f]{12}")


def clean(folder: str | Path = DEFAULT_RESULTS, *, dry_run: bool = False) -> list[Entry]:
    """Remove the failed and superseded cohorts, and return them. Live runs are spared.

    Copies of the user's code go too, once no cohort refers to them.
    """
    doomed, sources = removable(Path(folder))
    return doomed if dry_run else remove(Path(folder), doomed, sources)[0]


def removable(folder: Path) -> tuple[list[Entry], list[Path]]:
    """The cohorts that may go, and the folders under `sources/` that would then be unused."""
    entries = status(folder)
    doomed = _doomed(entries)
    homes = {folder.resolve() / SOURCES, *(sources_folder(entry.path) for entry in entries)}
    # A results folder that begins above `folder` has cohorts that were not seen.
    within = (home for home in homes if home.parent.is_relative_to(folder.resolve()))
    sources = [path for home in within for path in home.glob("*") if _is_source(path)]
    return doomed, _unused(sorted(sources), folder, entries, leaving=doomed)


def remove(
    folder: Path, doomed: Iterable[Entry], sources: list[Path]
) -> tuple[list[Entry], list[Path]]:
    """Delete what `removable` gave, and return what went. What a run has since taken up stays."""
    removed = [entry for entry in doomed if _remove_cohort(entry)]
    unused = _unused(sources, folder, status(folder)) if sources else []
    for source in unused:
        shutil.rmtree(source)
        with suppress(OSError):
            source.parent.rmdir()
    return removed, unused


def _doomed(entries: list[Entry]) -> list[Entry]:
    """What is failed or superseded, but for a pair's last good scores and what a live run uses."""
    scored = {pair_of(entry.heading) for entry in entries if entry.state == "done"}
    live = {pair_of(entry.heading) for entry in entries if entry.state == "running"}

    def is_spared(entry: Entry) -> bool:
        is_good = isinstance(entry.heading, Result) and entry.heading.error is None
        return pair_of(entry.heading) in live or (is_good and pair_of(entry.heading) not in scored)

    return [e for e in entries if e.state in ("failed", "superseded") and not is_spared(e)]


def _remove_cohort(entry: Entry) -> bool:
    space = Workspace(entry.path)
    if not space.claim():
        return False
    stored = read_result(entry.path) if entry.path.exists() else None
    if stored is not None and stored != entry.heading:
        space.release()
        return False
    for path in (entry.path, policy_path(entry.path)):
        path.unlink(missing_ok=True)
    space.finish()
    with suppress(OSError):
        entry.path.parent.rmdir()
    return True


def _is_source(path: Path) -> bool:
    """A link may lead to code that other results folders share."""
    return bool(_DIGEST.fullmatch(path.name)) and path.is_dir() and path.resolve() == path


def _unused(
    sources: list[Path], folder: Path, entries: list[Entry], leaving: Collection[Entry] = ()
) -> list[Path]:
    """None is, while a run is live or a damaged result hides what it refers to."""
    has_damage = not set(folder.rglob("*-seeds-*.json")) <= {entry.path for entry in entries}
    if has_damage or any(entry.state == "running" for entry in entries):
        return []
    gone = {entry.path for entry in leaving}
    recipes = (entry.heading.recipe for entry in entries if entry.path not in gone)
    used = {recipe.source for recipe in recipes if recipe is not None}
    return [source for source in sources if source.name not in used]
