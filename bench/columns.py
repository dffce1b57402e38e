"""Text for a terminal."""

import io
import sys
from collections.abc import Sequence


def tolerate_any_encoding() -> None:
    """Escape what standard output cannot encode, as standard error does by itself."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "backslashreplace":
        sys.stdout.reconfigure(errors="backslashreplace")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row, with the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return [line.rstrip() for line in lines]
