"""Reads a table's numbers, whose decimal mark may be a point or a comma."""

import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any

from bench.counts import parse_count
from bench.errors import UsageError
from bench.store.importing.sheet import Sheet

REAL = ("score", "seconds", "random", "reference")
WHOLE = ("seed", "step", "budget")
LARGEST_WHOLE = 2**63 - 1

_BLANK = re.compile(r"|-|–|—|na|n/a|#n/a|none|null")
_UNAMBIGUOUS = re.compile(r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})")
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity|∞)")
_NUMBERED_RUN = re.compile(r"(?:seed|run|trial)[ _-]?(\d{1,18})")
_NAMES = {".": "point", ",": "comma"}


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’_]\d{{3}})+"
    digits = rf"(?=[{decimal}]?\d)(?:{grouped}|\d*)(?:[{decimal}]\d*)?"
    return re.compile(rf"[+-]?{digits}(?:e[+-]?\d{{1,3}})?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’_"), ",": str.maketrans(",", ".", ". '’_")}


class NumberParser:
    """A cell like 1,234 is read as the cells of its column are, or else as those of its table."""

    def __init__(self, sheet: Sheet, columns: dict[str, list[str]], decimal: str | None) -> None:
        """`columns` has the sheet's cells by role."""
        self.sheet, self.columns = sheet, columns
        self.decimal = decimal if sheet.separator else "."
        cells = {role: dict.fromkeys(columns[role]) for role in REAL + WHOLE if role in columns}
        self.readings = {role: {cell: _readings(cell) for cell in cells[role]} for role in cells}
        self.marks = {role: self._marks(role) for role in cells}

    def parse(self, role: str) -> list[Any]:
        """None for an empty cell, and NaN for a real number that is not finite."""
        read = self._real if role in REAL else self._whole
        values = {cell: read(role, cell) for cell in self.readings[role]}
        return [values[cell] for cell in self.columns[role]]

    def _real(self, role: str, cell: str) -> float | None:
        if (written := self._read(role, cell)) is None:
            return None
        return value if math.isfinite(value := float(written)) else math.nan

    def _whole(self, role: str, cell: str) -> int | None:
        text = _plain(cell)
        if role == "seed" and (match := _NUMBERED_RUN.fullmatch(text)):
            return int(match[1])
        if role != "seed" and text.endswith(("k", "m")):
            with suppress(UsageError):
                return parse_count(text)
        if (written := self._read(role, cell)) is None:
            return None
        value = Decimal(written)
        if not value.is_finite() or not 0 <= value <= LARGEST_WHOLE or value != int(value):
            raise self._error(role, cell, "is not a whole number, 0 or more")
        return int(value)

    def _read(self, role: str, cell: str) -> str | None:
        """The number as Python writes it."""
        if not (readings := self.readings[role][cell]):
            if not is_blank(cell) and not _NOT_FINITE.fullmatch(_plain(cell)):
                raise self._error(role, cell, "is not a number")
            return None if is_blank(cell) else "nan"
        if self.decimal is None and len(values := set(readings.values())) == 1:
            return values.pop()
        mark = self.decimal or self._likely_mark(role, cell, readings)
        if mark not in readings:
            raise self._error(role, cell, f"is not a number with a decimal {_NAMES[mark]}")
        return readings[mark]

    def _likely_mark(self, role: str, cell: str, readings: dict[str, str]) -> str:
        marks = self.marks[role] or set().union(*self.marks.values())
        if len(marks) == 1:
            return next(iter(marks))
        # Semicolons separate where the comma is the decimal mark. Counts have no decimals.
        usual = "," if self.sheet.separator == ";" else "."
        if not marks and ("." in readings[usual]) == (role in REAL):
            return usual
        either = " or ".join(f"{Decimal(value).normalize():f}" for value in readings.values())
        raise self._error(role, cell, f"could be {either}. Give --decimal . or --decimal ,")

    def _marks(self, role: str) -> set[str]:
        """The decimal mark, if some cell of the column allows only one."""
        cells: dict[str, str] = {}
        for cell, readings in self.readings[role].items():
            if len(readings) == 1:
                cells.setdefault(next(iter(readings)), cell)
        if len(cells) > 1:
            (mark, earlier), (other, later) = cells.items()
            clash = f"{self._row(role, earlier)} has a decimal {_NAMES[mark]}"
            raise self._error(role, later, f"needs a decimal {_NAMES[other]}, but {clash}")
        return set(cells)

    def _row(self, role: str, cell: str) -> str:
        return self.sheet.name_row(self.sheet.cells.index[self.columns[role].index(cell)])

    def _error(self, role: str, cell: str, problem: str) -> UsageError:
        place = f"{self.sheet.path}, {self._row(role, cell)}"
        return UsageError(f"{place}: the {role} {cell[:40]!r} {problem}")


def is_number(cell: str) -> bool:
    return bool(_readings(cell.rstrip("kKmM ")) or _NUMBERED_RUN.fullmatch(_plain(cell)))


def is_blank(cell: str) -> bool:
    return bool(_BLANK.fullmatch(_plain(cell)))


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower().replace("−", "-")


def _readings(cell: str) -> dict[str, str]:
    """The number under each decimal mark that it allows."""
    if _UNAMBIGUOUS.fullmatch(cell):  # Most cells, so they are spared the rest.
        return {".": cell}
    text = _plain(cell)
    marks = (mark for mark in _GRAMMARS if _GRAMMARS[mark].fullmatch(text))
    return {mark: text.translate(_TO_PYTHON[mark]) for mark in marks}
