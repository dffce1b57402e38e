"""Reads a file as a table of text cells: delimited text, JSON records, or score matrices."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bench.errors import UsageError
from bench.store.importing.curve import LARGEST_FILE, read_arrays, read_text
from bench.store.result import RETURN

HEADER_WITHIN = 100
SEPARATORS = ",;\t"
RARE_SEPARATORS = "| :~^!@$&\x01\x1f"

_NOISE = re.compile(r"\x1b\[[\d;]*m|[\0\ufeff]")
_JSON = re.compile(r'(?m)^\s*(\[\s*[\[{\]]|\{\s*")')


@dataclass
class Sheet:
    path: Path
    cells: pd.DataFrame
    """Text, or in JSON lists of text. Null where a row lacks the cell. The index is the line."""
    origin: str
    """The file, and the line of its header, for messages."""
    separator: str = ""
    """Empty unless the file is delimited text."""
    notes: list[str] = field(default_factory=list)

    def place(self, line: Any) -> str:
        return f"{self.path}, {self.name_row(line)}"

    def name_row(self, line: Any) -> str:
        return f"{'line' if self.separator else 'record'} {line}"

    def texts(self, name: str) -> list[str]:
        return list(map(str, self.cells[name].to_numpy(object, na_value="")))


def read_sheet(path: Path, count_known: Callable[[list[str]], int]) -> Sheet:
    """`count_known` says how many of a line's cells are column names, to find the header."""
    if is_matrices(path):
        return _read_matrices(path)
    if not (text := read_text(path)).strip():
        raise UsageError(f"{path} is empty")
    is_bracketed = _JSON.match(text) and text.rstrip()[-1] in "]}"
    if is_bracketed or (".json" in path.name.lower() and _JSON.search(text)):
        return _read_json(path, text)
    return _read_delimited(path, io.StringIO(text, newline="").readlines(), count_known)


def trimmed(cell: str) -> str:
    return (_NOISE.sub("", cell) if not cell.isprintable() else cell).strip()


def folded(name: str | None) -> str:
    """What two spellings of one name have in common."""
    return "".join(unicodedata.normalize("NFKC", name or "").casefold().split()).rstrip(".")


def refusal(place: str, problems: list[str], columns: Iterable[str]) -> UsageError:
    lines = [*problems, f"the columns are {', '.join(map(repr, columns))}"]
    return UsageError(f"{place}: " + "\n  ".join(x if x.isprintable() else repr(x) for x in lines))


def _read_delimited(path: Path, lines: list[str], count_known: Callable[[list[str]], int]) -> Sheet:
    """`pandas.read_csv` would tell neither a row's line, nor a missing cell from an empty one."""
    csv.field_size_limit(LARGEST_FILE)
    start, separator = _find_header(lines[:HEADER_WITHIN], count_known)
    header, rows = _cells(lines[start], separator), {}
    width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    for line, cells in _rows(path, lines, start + 1, separator):
        if any(cells[width:]):
            hint = " Is a comma both separator and decimal mark?" if separator == "," else ""
            problem = f"the header has {width} cells, and this row has {len(cells)}.{hint}"
            raise refusal(f"{path}, line {line}", [problem], header)
        if cells != header:  # Files that were joined end to end repeat it.
            rows[line] = cells[:width] + [None] * (width - len(cells))
    origin = f"{path}, line {start + 1}"
    if not rows:
        raise UsageError(f"{origin}: there are no rows below the header")
    names = [name + " " * header[:i].count(name) for i, name in enumerate(header[:width])]
    return Sheet(path, pd.DataFrame(rows.values(), [*rows], names, object), origin, separator)


def _find_header(lines: list[str], count_known: Callable[[list[str]], int]) -> tuple[int, str]:
    """The line and separator with the most known names, or else the first as wide as its rows."""
    ranks = {}
    for separator in SEPARATORS + RARE_SEPARATORS:
        for index, line in enumerate(lines):
            names, below = _cells(line, separator), lines[index + 1 : index + 4]
            widths = {len(_cells(row, separator)) for row in below if re.search(r"\d", row)}
            fits = len(names) > 1 and len(names) in widths
            # Spaces and punctuation also occur in titles and names, so they need more evidence.
            if separator in SEPARATORS or (fits and not set(line) & set(SEPARATORS)):
                known = count_known(names)
                ranks[index, separator] = known, not known and fits, any(names)
    return max(ranks, key=ranks.__getitem__)


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip().removeprefix("# ") if separator == " " else line  # As numpy.savetxt's.
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return list(map(trimmed, cells))


def _rows(path: Path, lines: list[str], start: int, separator: str) -> Iterator[tuple[int, Any]]:
    """Each row that holds something, with the line on which it begins."""
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    line = start + 1
    for row in reader:
        trim = str.strip if "".join(row).isprintable() else trimmed  # The first is faster.
        cells, end = list(map(trim, row)), start + reader.line_num
        if end > line and "".join(lines[line - 1 : end]).count('"') % 2:
            raise UsageError(f"{path}, line {line}: a quotation mark is never closed")
        is_alone = separator == " " or not any(cells[1:])
        is_remark = is_alone and "".join(cells).startswith(("#", "```"))
        is_markdown_rule = separator == "|" and all(re.fullmatch(r"|:?--+:?", c) for c in cells)
        if any(cells) and not is_remark and not is_markdown_rule:
            yield line, cells
        line = end + 1


def _read_json(path: Path, text: str) -> Sheet:
    """A list of records, or a record on each line. Numbers stay text, as in any other table."""
    if text.lstrip().startswith("{"):
        text = "[" + re.sub(r"\}(?=\s*[\r\n]\ufeff?\s*\{)", "},", text).replace("\ufeff", "") + "]"
    try:
        records = json.loads(text, object_pairs_hook=_json_record, parse_float=str, parse_int=str)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: this is not JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    if not records or not all(isinstance(record, dict) for record in records):
        raise UsageError(f'{path} must hold records, like [{{"step": 0, "score": 1.5}}]')
    return Sheet(path, pd.json_normalize(records).set_axis(range(1, len(records) + 1)), str(path))


def _json_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if trimmed(key) in record:
            raise ValueError(f"a record has the key {key!r} twice")
        record[trimmed(key)] = _json_cell(value)
    return record


def _json_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return value if isinstance(value, dict) else list(map(_json_cell, value))
    return "" if value is None else trimmed(str(value).encode(errors="replace").decode())


def is_matrices(path: Path) -> bool:
    """Whether `export --npz` wrote it."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.comment.startswith(b'{"tasks":')
    return False


def _read_matrices(path: Path) -> Sheet:
    with read_arrays(path, "an export of score matrices") as matrices:
        about = json.loads(matrices.zip.comment)
        scale = {"measure": about.get("measure", RETURN)}
        if (normalize := about["normalize"]) != "none":
            scale = {"measure": f"{normalize}-normalised score", "random": 0, "reference": 1}
        records = [
            {"algo": algo, "env": env, "seed": seed, "score": score} | scale
            for algo, matrix in matrices.items()
            for env, column in zip(about["tasks"], matrix.astype(float).T.tolist(), strict=True)
            for seed, score in enumerate(column)
        ]
        cells = pd.DataFrame(records).dropna()  # NaN fills the columns of tasks with fewer seeds.
    note = "Imported from score matrices, which hold final scores only. A seed is a row's number."
    return Sheet(path, cells, str(path), notes=[note])
