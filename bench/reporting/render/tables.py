"""A table as CSV and as LaTeX."""

import math
import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from bench.reporting.render.blocks import Cell, ReportTable
from bench.store.frames import as_csv
from bench.text import printable

_WRAPPED = 45
"""A column of text with a cell longer than this is broken into lines."""

_IN_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    # After the end of a row, LaTeX would read these as part of the line break.
    "[": "{[}", "]": "{]}", "*": "{*}",
    "−": "$-$", "–": "--", "×": r"$\times$", "≤": r"$\leq$", "…": r"\ldots{}",
}  # fmt: skip
_IN_LATEX |= {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_TO_LATEX = str.maketrans(_IN_LATEX)


def csv_of(table: ReportTable) -> bytes:
    def rounded(value: object) -> object:
        if not isinstance(value, float):
            return "" if value is None else value
        # Twelve decimals and ten digits: what lies beyond is rounding error.
        return float(f"{round(value, 12):z.10g}") if math.isfinite(value) else ""

    records = [list(map(rounded, record)) for record in table.records]
    return as_csv(pd.DataFrame(records, columns=list(table.columns), dtype=object))


def latex_of(table: ReportTable) -> bytes:
    """A `tabular` for `\\input`, which needs the booktabs package."""
    wide = [
        any(len(row[index].text) > _WRAPPED for row in table.rows)
        for index in range(len(table.header))
    ]
    paragraph = f"p{{{min(0.45, 0.6 / (sum(wide) or 1)):.2f}\\linewidth}}"
    columns = (
        "r" if numeric else paragraph if is_wide else "l"
        for numeric, is_wide in zip(table.numeric, wide, strict=True)
    )
    lines = [
        f"% {_escaped(table.caption)}",
        f"\\begin{{tabular}}{{{''.join(columns)}}}",
        r"\toprule",
        _row(map(_escaped, table.header)),
        r"\midrule",
        *(_row(map(_cell, row)) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""]).encode()


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    text = f"\\textbf{{{_escaped(cell.text)}}}" if cell.best else _escaped(cell.text)
    if len(cell.text) > _WRAPPED:  # A variant's name has no space to break at.
        text = re.sub(r",(?=\S)", r",\\hspace{0pt plus 2em}", text)
    return f"{text} {{\\scriptsize {_escaped(cell.detail)}}}" if cell.detail else text


def _escaped(text: str) -> str:
    unjoined = re.split("(?<=-)(?=-)", printable(text))  # Two hyphens would become a dash.
    return "{}".join(part.translate(_TO_LATEX) for part in unjoined)
