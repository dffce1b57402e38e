"""What a section is made of. The strings are plain text, which each format escapes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import matplotlib.figure

from bench.stats.bootstrap import Estimate
from bench.text import MISSING, number

LONG_TABLE = 25


class Heading(NamedTuple):
    text: str
    level: int = 2


class Text(NamedTuple):
    text: str
    kind: Literal["plain", "lead", "warning"] = "plain"


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """What a number sorts by. A cell without one is text."""
    detail: str = ""
    """Shown smaller, after the text."""
    best: bool = False
    colour: str | None = None
    """An algorithm's."""


@dataclass(frozen=True)
class ReportTable:
    name: str
    """Of its files, `tables/NAME.csv` and `tables/NAME.tex`."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    columns: Sequence[str]
    records: Sequence[Sequence[Any]]
    """The rows of the CSV file, under `columns`, with one number to a cell."""
    folded: bool = False

    @property
    def is_folded(self) -> bool:
        return self.folded or len(self.rows) > LONG_TABLE

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [any(row[i].value is not None for row in self.rows) for i in range(len(self.header))]


class Figure(NamedTuple):
    name: str
    """Of its files, `figures/NAME.png` and `figures/NAME.pdf`."""
    caption: str
    draw: Callable[[], matplotlib.figure.Figure]
    """Called late, so that only one figure is in memory at a time."""


class SingleRuns(NamedTuple):
    """The curves of single runs, which the page draws on request."""

    data: dict[str, dict[str, Any]]


Block: TypeAlias = Heading | Text | ReportTable | Figure | SingleRuns


def plain_table(
    name: str,
    caption: str,
    header: dict[str, str],
    records: Sequence[Sequence[Any]],
    folded: bool = False,
) -> ReportTable:
    """A table whose page and CSV forms are equal. `header` maps each column's name to its title."""
    rows = [[cell(value) for value in record] for record in records]
    return ReportTable(name, caption, list(header.values()), rows, list(header), records, folded)


def cell(value: str | float | None) -> Cell:
    if isinstance(value, str):
        return Cell(value)
    if value is None:
        return Cell(MISSING)
    return Cell(f"{value:,}" if isinstance(value, int) else number(value), value)


def estimate_cell(found: Estimate, decimals: int, best: bool = False) -> Cell:
    value, low, high = (number(part, decimals) for part in found)
    return Cell(value, found.value, "" if math.isnan(found.low) else f"[{low}, {high}]", best)
