"""What a results folder holds: each cohort, and its state."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from bench.counts import format_count
from bench.errors import UsageError
from bench.store.folder import DEFAULT_RESULTS, read_folder
from bench.store.result import Heading, Result
from bench.store.selection import current_runs
from bench.store.workspace import STARTED, Workspace

State: TypeAlias = Literal["done", "running", "interrupted", "failed", "superseded"]


class Entry(NamedTuple):
    """One cohort in a folder."""

    state: State
    heading: Heading
    """A `Result`, if the cohort has ended."""
    path: Path
    """Of its result file, which may be yet to come."""

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in Workspace(self.path).files if path.exists())

    def __str__(self) -> str:
        steps = format_count(self.heading.protocol.steps)
        error = getattr(self.heading, "error", None)
        return f"{self.state:12}{self.heading}, {steps} steps" + (f": {error}" if error else "")


def status(folder: str | Path = DEFAULT_RESULTS) -> list[Entry]:
    """Every cohort in the folder, and its state.

    A cohort is superseded when reports no longer use any of its seeds: a newer revision, or a
    larger block of seeds, has taken its place under the same protocol.
    """
    if not Path(folder).is_dir():
        raise UsageError(f"there is no results folder {str(folder)!r}")
    results = read_folder(Path(folder))
    counted = {id(run.result) for run in current_runs(results.values())}
    entries = {
        path: Entry(_ended_state(result, id(result) in counted), result, path)
        for path, result in results.items()
    }
    for path, heading, started in unfinished_cohorts(Path(folder)):
        if Workspace(path).is_live:
            entries[path] = Entry("running", heading, path)
        elif path not in entries:
            is_overtaken = any(_overtakes(result, heading, started) for result in results.values())
            entries[path] = Entry("superseded" if is_overtaken else "interrupted", heading, path)
    return [entries[path] for path in sorted(entries)]


def pair_of(heading: Heading) -> tuple[str, str, str]:
    """The algorithm, task and protocol, within which one cohort can supersede another."""
    return heading.algo, heading.env, heading.protocol.id


def _ended_state(result: Result, counts: bool) -> State:
    return "superseded" if not counts else "done" if result.error is None else "failed"


def unfinished_cohorts(folder: Path) -> Iterator[tuple[Path, Heading, float]]:
    """For each cohort that was begun: its result's path, its heading, and when."""
    for note in folder.rglob(f"*{STARTED}"):
        with suppress(OSError, ValueError):  # It may have finished just now.
            heading = Heading.model_validate_json(note.read_bytes())
            yield note.with_suffix(".json"), heading, note.stat().st_mtime


def _overtakes(result: Result, heading: Heading, started: float) -> bool:
    is_rival = pair_of(result) == pair_of(heading) and result.error is None
    covers = result.revision != heading.revision or set(heading.seeds) <= set(result.seeds)
    return is_rival and covers and result.last_used.timestamp() > started
