"""What all readers share: their options, the curve that they give back, and opening a file."""

import bz2
import gzip
import json
import lzma
import math
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from bench.errors import UsageError, one_line
from bench.store.result import RETURN, TRAINING_RETURN, Scale

TABLE = "table"
LARGEST_FILE = 100_000_000
_DECOMPRESS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WINDOWS = 20
NOUNS = {"algo": "algorithm", "env": "task"} | {n: n for n in ("seed", "step", "score", "seconds")}
"""The roles that `--column` gives."""
FINISHED = {
    "done", "finished", "finish", "complete", "completed", "success", "successful", "succeeded",
    "ok", "okay", "pass", "passed", "converged", "solved", "ended", "final", "valid", "true", "yes",
}  # fmt: skip
"""The statuses whose scores count. There are too many words for the opposite to list them."""


class Options(NamedTuple):
    names: dict[str, Any]
    """Those of `--algo`, `--env` and `--seed` that were given."""
    columns: dict[str, str]
    decimal: str | None
    frame_skip: int | None


@dataclass
class Curve:
    origin: str
    """The file or folder, and the line, for messages. It is not stored."""
    tool: str
    algo: str | None = None
    env: str | None = None
    seed: int | None = None
    run_name: str | None = None
    """What a table gives in place of a seed's number."""
    steps: list[int] = field(default_factory=list)
    """Empty if there is one score, at no known step."""
    scores: list[float | None] = field(default_factory=list)
    """None where the file has a gap, and NaN where it has a score that is not finite."""
    seconds: list[float] = field(default_factory=list)
    measure: str = RETURN
    budget: int | None = None
    eval_episodes: int = 0
    task: dict[str, Any] = field(default_factory=dict)
    """What sets the task apart from others of its name."""
    settings: dict[str, Any] = field(default_factory=dict)
    other_columns: dict[str, str] = field(default_factory=dict)
    """A table's cells that have no role and are constant in this run, as hyperparameters are."""
    code: str = ""
    scale: Scale = field(default_factory=Scale)
    suites: list[str] = field(default_factory=list)
    status: str = ""
    notes: list[str] = field(default_factory=list)
    record: str = ""
    """The last column of Cohort's own export."""

    @property
    def last_step(self) -> int:
        return self.steps[-1] if self.steps else 0

    @property
    def is_unfinished(self) -> bool:
        return self.status not in {"", "diverged", *FINISHED}

    def set_training_returns(self, episodes: Iterable[tuple[int, float]]) -> None:
        """Average episodes, each a step at which it ended and a return, over equal windows."""
        episodes = list(episodes)
        last = max([1, *(step for step, _ in episodes)])
        windows = defaultdict(list)
        for step, value in episodes:
            window = math.ceil(step * WINDOWS / last)
            windows[math.ceil(window * last / WINDOWS)].append(value)
        self.measure, self.steps = TRAINING_RETURN, sorted(windows)
        self.scores = [mean(windows[step]) for step in self.steps]
        self.notes.append(
            "Scores are returns of training episodes, not evaluations: "
            f"each is the mean over 1/{WINDOWS} of the run."
        )


def mean(returns: list[float]) -> float:
    try:
        return fmean(returns) if all(map(math.isfinite, returns)) else math.nan
    except OverflowError:
        return math.nan


def unpacked(path: Path) -> Path:
    """Without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESS else path


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32 text, with or without a byte-order mark, and perhaps compressed."""
    try:
        with _DECOMPRESS.get(path.suffix.lower(), open)(path, "rb") as file:
            raw: bytes = file.read(LARGEST_FILE + 1)
    except Exception as error:  # Each kind of compression has its own.
        raise UsageError(f"cannot read {path}: {one_line(error)}") from None
    _require_small(path, len(raw))
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a workbook or an archive. Save the table as CSV")
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{path}, line {line}: this is not UTF-8 or UTF-16 text. Save it as CSV UTF-8"
        ) from None


@contextmanager
def read_arrays(path: Path, kind: str) -> Iterator[Any]:
    """An .npz file, without pickle. An error while it is used says that it is not of its `kind`."""
    try:
        with zipfile.ZipFile(path) as archive:
            _require_small(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except UsageError:
        raise
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is not {kind} of plain numbers ({error})") from None


def _require_small(path: Path, size: int) -> None:
    if size > LARGEST_FILE:
        raise UsageError(
            f"{path} is too large: the limit is {LARGEST_FILE / 1e6:,.0f} MB a file, after "
            "unpacking. Split it, or keep fewer steps"
        )
