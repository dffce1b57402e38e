"""Results as tidy pandas frames."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bench.arguments import DEFAULT_RESULTS
from bench.store.csv_record import SUITE_SEPARATOR, inert, record_of
from bench.store.folder import read_folders
from bench.store.selection import Run, current_runs

SCORE_COLUMNS = [
    "algo", "env", "seed", "step", "score", "seconds",
    "status", "budget", "measure", "random", "reference", "protocol", "revision",
    "suites", "imported",
]  # fmt: skip
METRIC_COLUMNS = ["algo", "env", "seed", "step", "metric", "value", "protocol", "revision"]


def load_results(*folders: str | Path) -> pd.DataFrame:
    """A row for each evaluation of each seed in `folders`, which are `results/local` by default.

    It holds the newest revision under every protocol. Scores compare only within a `protocol`.
    """
    return score_frame(stored_runs(folders))


def load_metrics(*folders: str | Path) -> pd.DataFrame:
    """A row for each value of each training metric, of the seeds that `load_results` gives."""
    rows = [row for run in stored_runs(folders) for row in _metric_rows(run)]
    types = {"seed": int, "step": int, "value": float}
    return pd.DataFrame(rows, columns=METRIC_COLUMNS).astype(types)


def stored_runs(folders: Sequence[str | Path]) -> list[Run]:
    return current_runs(read_folders(folders or [DEFAULT_RESULTS]).values())


def score_frame(runs: Iterable[Run]) -> pd.DataFrame:
    """A row for each evaluation of each seed. A failed seed has one row, with no score."""
    frame = pd.DataFrame([row for run in runs for row in _score_rows(run)], columns=SCORE_COLUMNS)
    return frame.astype(dict.fromkeys(["score", "seconds", "random", "reference"], float))


def _score_rows(run: Run) -> Iterator[tuple[Any, ...]]:
    result, protocol, scale = run.result, run.result.protocol, run.result.scale
    who = result.algo, result.env, run.seed
    about = run.status, protocol.steps, protocol.measure, scale.random, scale.reference
    origin = protocol.id, result.revision, SUITE_SEPARATOR.join(result.suites), result.imported
    if result.error is not None:
        yield *who, protocol.steps, None, None, *about, *origin
        return
    for index, (step, score) in enumerate(zip(result.steps, result.scores[run.row], strict=True)):
        share = result.seconds[index] / len(result.seeds) if result.seconds else None
        yield *who, step, score, share, *about, *origin


def _metric_rows(run: Run) -> Iterator[tuple[Any, ...]]:
    result = run.result
    identity = result.protocol.id, result.revision
    for metric, curves in result.metrics.items():
        for step, value in zip(result.steps, curves[run.row], strict=True):
            if value is not None:
                yield result.algo, result.env, run.seed, step, metric, value, *identity


def score_table(runs: list[Run]) -> bytes:
    """A row for each evaluation, and in each seed's last row the rest of its result."""
    frame = score_frame(runs)
    is_last = ~frame.duplicated(["algo", "env", "protocol", "seed"], keep="last")
    return as_csv(frame.assign(record=pd.Series(map(record_of, runs), index=frame.index[is_last])))


def as_csv(frame: pd.DataFrame) -> bytes:
    """CSV in which a spreadsheet reads no name as a formula."""
    cells = frame.map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
    text = cells.to_csv(index=False, lineterminator="\n")
    # A carriage return in a name is quoted only if lines end in one.
    return (cells.to_csv(index=False, lineterminator="\r\n") if "\r" in text else text).encode()
