"""The timings file: what one `python -m bench time` measured, and on which machine."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field

from bench.store.files import digest, write_atomically
from bench.store.result import StoredModel

log = logging.getLogger("bench")


class Duration(StoredModel):
    """The seconds that one call takes."""

    median: float = Field(gt=0)
    spread: float = Field(ge=0)
    """The interquartile range of the repeats."""


class Timing(StoredModel):
    """One case, at one size, on one device."""

    group: str
    """The core's module, `replay`, or `torch` for PyTorch's own losses."""
    name: str
    size: str
    """`small`, `medium` or `large`."""
    device: str
    forward: Duration
    forward_backward: Duration | None = None
    """None where there is no gradient."""
    stock: str | None = None
    """What the stock way of doing the same is, if there is one."""
    stock_forward: Duration | None = None
    stock_forward_backward: Duration | None = None


class Timings(StoredModel):
    """One run of `time`."""

    timing_format: Literal[1] = 1
    created: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    cases: list[Timing]
    hardware: dict[str, str] = Field(default_factory=dict)
    """`system` and `cpu`, and `gpu` if a GPU was timed."""
    versions: dict[str, str] = Field(default_factory=dict)
    commit: str | None = None


def write_timings(folder: str | Path, record: Timings) -> Path:
    """Store a run. It replaces only an earlier run of the same cases on the same hardware."""
    cases = sorted((case.group, case.name, case.size, case.device) for case in record.cases)
    path = Path(folder, "timings", f"timings-{digest([record.hardware, cases])}.json")
    write_atomically(path, record.model_dump_json().encode() + b"\n")
    return path


def read_timings(folders: Iterable[str | Path]) -> list[Timings]:
    """Every run under the folders, once, oldest first. An unreadable file is named and skipped."""
    found: list[Timings] = []
    for path in (path for folder in folders for path in Path(folder).rglob("timings-*.json")):
        try:
            record = Timings.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            if path.parent.name == "timings":  # Elsewhere, the file may be anybody's.
                log.warning("skipped the timings file %s: it is damaged, or too new", path)
            continue
        if record not in found:
            found.append(record)
    return sorted(found, key=lambda record: record.created)
