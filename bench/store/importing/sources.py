"""Finds the runs and the tables among the paths that the user gave."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.errors import UsageError
from bench.store.importing import cleanrl, sb3
from bench.store.importing.curve import Curve, Options, read_text, unpacked
from bench.store.importing.sheet import is_matrices
from bench.store.importing.table import read_table

log = logging.getLogger("bench")

_OWN_RESULT = re.compile(r"[0-9a-f]{12}-seeds-\d+-\d+\.json")


def read_curves(paths: Iterable[Path], options: Options) -> list[Curve]:
    tables, events, logs = [], defaultdict(list), defaultdict(list)
    try:
        for file in dict.fromkeys(file for path in paths for file in _files(path)):
            if cleanrl.is_events(file):
                events[file.parent].append(file)
            elif _is_of_sb3(file, options):
                logs[file.parent].append(file)
            else:
                tables.append(file)
        if options.columns and not tables:
            raise UsageError("--column is for tables, and these paths hold only other tools' runs")
        curves = [curve for table in tables for curve in read_table(table, options)]
        curves += [cleanrl.read_run(files) for files in events.values()]
        curves += [sb3.read_run(files, options.frame_skip) for files in logs.values()]
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    if not curves:
        raise UsageError(f"{tables[0]} has no row with a score")
    empty = [curve.origin for curve in curves if not curve.scores]
    lack = f"no evaluation, Monitor episode or {cleanrl.TRAINING}"
    if len(empty) == len(curves):
        raise UsageError(f"{empty[0]} holds {lack}")
    for origin in empty:
        log.warning("skipped %s, which holds %s", origin, lack)
    return [curve for curve in curves if curve.scores]


def _is_of_sb3(file: Path, options: Options) -> bool:
    if sb3.is_monitor(file):  # With --column, a plain table may have such a name.
        return not options.columns or read_text(file).startswith("#{")
    return sb3.is_evaluations(file) and not is_matrices(file)


def _files(path: Path) -> list[Path]:
    """A folder stands for the runs under it. If it has none, it stands for its tables."""
    if not path.exists():
        raise UsageError(f"there is no file or folder {str(path)!r}")
    if not path.is_dir() and not _OWN_RESULT.fullmatch(path.name):
        return [path]
    files = sorted(_walk(path))
    of_runs = [
        file
        for file in files
        if file.name == "evaluations.npz" or sb3.is_monitor(file) or cleanrl.is_events(file)
    ]
    tables = [file for file in files if unpacked(file).suffix.lower() in (".csv", ".tsv")]
    run_folders = {file.parent for file in of_runs}
    for table in (table for table in tables if of_runs and table.parent not in run_folders):
        log.warning("skipped %s. To import it as a table, give its path", table)
    if not tables and not any(_OWN_RESULT.fullmatch(file.name) for file in files):
        tables = [file for file in files if unpacked(file).suffix.lower() in (".json", ".jsonl")]
    if of_runs or tables:
        return of_runs or tables
    raise UsageError(
        f"{path} holds no evaluations.npz, *.monitor.csv, TensorBoard file, CSV or JSON. "
        "Cohort's own results need no import: copy them, or give their folder to `report`"
    )


def _walk(root: Path) -> Iterator[Path]:
    """Hidden files are left out: editors and archivers keep copies in them."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if not name.startswith("."))
