"""Reads a table's numbers, whose decimal mark may be a point or a comma."""

import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

from bench.counts import parse_count
from bench.errors import UsageError
from bench.store.importing.sheet import Sheet

REAL = ("score", "seconds", "random", "reference")
WHOLE = ("seed", "step", "budget")
LARGEST_WHOLE = 2**63 - 1

_BLANK = re.compile(r"|-|–|—|na|n/a|#n/a|none|null")
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity|∞)")
_NUMBERED_RUN = re.compile(r"(?:seed|run|trial)[ _-]?(\d{1,18})")
_NAMES = {".": "point", ",": "comma"}


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’_]\d{{3}})+"
    digits = rf"(?=[{decimal}]?\d)(?:{grouped}|\d*)(?:[{decimal}]\d*)?"
    return re.compile(rf"[+-]?{digits}(?:e[+-]?\d{{1,3}})?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Numerals:
    """A cell like 1,234 is read as the cells of its column are, or else as those of its table."""

    def __init__(self, sheet: Sheet, columns: dict[str, list[str]], decimal: str | None) -> None:
        """`columns` has the sheet's cells by role."""
        self.sheet, self.columns = sheet, columns
        self.decimal = decimal if sheet.separator else "."
        self.shown = {name: self._marks(name) for name in REAL + WHOLE if name in columns}

    def reals(self, column: str) -> list[float | None]:
        """None for an empty cell, and NaN for one that is not finite."""
        values = (self._read(column, row) for row in range(len(self.sheet.cells)))
        reals = (None if value is None else float(value) for value in values)
        return [math.nan if real is not None and math.isinf(real) else real for real in reals]

    def wholes(self, column: str) -> list[int | None]:
        """None for an empty cell."""
        known: dict[str, int | None] = {}
        for row, cell in enumerate(self.columns[column]):
            if cell not in known:
                known[cell] = self._whole(column, row)
        return [known[cell] for cell in self.columns[column]]

    def _whole(self, column: str, row: int) -> int | None:
        text = _plain(self.columns[column][row])
        if column == "seed" and (match := _NUMBERED_RUN.fullmatch(text)):
            return int(match[1])
        if column in ("step", "budget") and text.endswith(("k", "m")):
            with suppress(UsageError):
                return parse_count(text)
        if (written := self._read(column, row)) is None:
            return None
        value = Decimal(written)
        if not value.is_finite() or not 0 <= value <= LARGEST_WHOLE or value != int(value):
            raise self._error(column, row, "is not a whole number, 0 or more")
        return int(value)

    def _read(self, column: str, row: int) -> str | None:
        """The number as Python writes it."""
        text = _plain(self.columns[column][row])
        if _BLANK.fullmatch(text):
            return None
        if _NOT_FINITE.fullmatch(text):
            return "nan"
        readings = _readings(text)
        if not readings:
            raise self._error(column, row, "is not a number")
        if self.decimal is None and len(set(readings.values())) == 1:
            return readings.popitem()[1]
        mark = self.decimal or self._likely_mark(column, row, readings)
        if mark not in readings:
            raise self._error(column, row, f"is not a number with a decimal {_NAMES[mark]}")
        return readings[mark]

    def _likely_mark(self, column: str, row: int, readings: dict[str, str]) -> str:
        shown = self.shown[column] or set().union(*self.shown.values())
        if len(shown) == 1:
            return next(iter(shown))
        # Semicolons separate where the comma is the decimal mark. Counts have no decimals.
        usual = "," if self.sheet.separator == ";" else "."
        if not shown and ("." in readings[usual]) == (column in REAL):
            return usual
        either = " or ".join(f"{Decimal(value).normalize():f}" for value in readings.values())
        raise self._error(column, row, f"could be {either}. Give --decimal . or --decimal ,")

    def _marks(self, column: str) -> set[str]:
        """The decimal mark, if some cell of the column allows only one."""
        rows: dict[str, int] = {}
        for row, cell in enumerate(self.columns[column]):
            if ("." in cell or "," in cell) and len(readings := _readings(_plain(cell))) == 1:
                rows.setdefault(next(iter(readings)), row)
        if len(rows) > 1:
            (mark, earlier), (other, later) = rows.items()
            clash = (
                f"{self.sheet.unit} {self.sheet.cells.index[earlier]} has a decimal {_NAMES[mark]}"
            )
            raise self._error(column, later, f"needs a decimal {_NAMES[other]}, but {clash}")
        return set(rows)

    def _error(self, column: str, row: int, problem: str) -> UsageError:
        cell = self.columns[column][row]
        return UsageError(f"{self.sheet.place(row)}: the {column} {cell[:40]!r} {problem}")


def is_numeral(cell: str) -> bool:
    text = _plain(cell)
    return bool(_readings(text.rstrip("km ")) or _NUMBERED_RUN.fullmatch(text))


def is_blank(cell: str) -> bool:
    return bool(_BLANK.fullmatch(_plain(cell)))


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower().replace("−", "-")


def _readings(text: str) -> dict[str, str]:
    """The number under each decimal mark that it allows."""
    return {
        mark: re.sub(rf"[^\de+{mark}-]", "", text).replace(mark, ".")
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(text)
    }
