"""Reads a file as a table of text cells: delimited text, JSON records, or score matrices."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import UsageError
from bench.store.importing.curve import LARGEST_FILE, plain_name, read_arrays, read_text
from bench.store.result import RETURN

HEADER_WITHIN = 100
SEPARATORS = ",;\t"
RARE_SEPARATORS = "| :~^!@$&\x01\x1f"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_NOISE = re.compile(r"\x1b\[[\d;]*m|[\0\ufeff]")
_JSON = re.compile(r'\s*(\[\s*[\[{]|\{\s*").*[\]}]\s*', re.DOTALL)
_SPACE = re.compile(r"[\s\ufeff]*")
_RULE = re.compile(r"[|: ]*---[|:\s-]*")
"""The line below the header of a Markdown table."""


@dataclass
class Sheet:
    path: Path
    cells: pd.DataFrame
    """Text, or in JSON lists of text. Null where a row lacks the cell. The index is the line."""
    origin: str
    """The file, and the line of its header, for messages."""
    separator: str = ""
    """Empty unless the file is delimited text."""
    unit: str = "line"
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.cells.index[row]}"

    def texts(self, name: str) -> list[str]:
        return [str(cell) for cell in self.cells[name].fillna("").tolist()]

    def exploded(self, names: list[str]) -> "Sheet":
        """With a row for each item of the lists that these columns hold."""
        lengths = self.cells[names].map(lambda cell: len(cell) if isinstance(cell, list) else None)
        lists = list(lengths.dropna(axis=1, how="all"))
        for row in np.flatnonzero(lengths[lists].nunique(axis=1, dropna=False) > 1).tolist():
            names_text = " and ".join(map(repr, lists))
            raise UsageError(f"{self.place(row)}: {names_text} are not lists of one length")
        return replace(self, cells=self.cells.explode(lists)) if lists else self


def read_sheet(path: Path, count_known: Callable[[list[str]], int]) -> Sheet:
    """`count_known` says how many of a line's cells are column names, to find the header."""
    if is_matrices(path):
        return _read_matrices(path)
    text = read_text(path)
    if not text.strip():
        raise UsageError(f"{path} is empty")
    is_named_json = plain_name(path).suffix.lower() in JSON_SUFFIXES
    if _JSON.fullmatch(text) or (is_named_json and re.search(r"(?m)^ *[\[{]", text)):
        return _read_json(path, text)
    return _read_delimited(path, io.StringIO(text, newline="").readlines(), count_known)


def trimmed(cell: str) -> str:
    return (_NOISE.sub("", cell) if not cell.isprintable() else cell).strip()


def _read_delimited(path: Path, lines: list[str], count_known: Callable[[list[str]], int]) -> Sheet:
    """The `csv` module reads it, since pandas does not tell on which line a row begins."""
    csv.field_size_limit(LARGEST_FILE)
    start, separator = _find_header(lines[:HEADER_WITHIN], count_known)
    header, rows = _header(lines[start], separator), {}
    width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    for line, cells in _rows(path, lines, start + 1, separator):
        if any(cells[width:]):
            hint = " Is a comma both separator and decimal mark?" if separator == "," else ""
            raise UsageError(
                f"{path}, line {line}: the header has {width} cells, and this row has "
                f"{len(cells)}.{hint} The columns are {', '.join(map(repr, header[:width]))}"
            )
        if cells != header:  # Files that were joined end to end repeat it.
            rows[line] = [*cells[:width], *[None] * (width - len(cells))]
    origin = f"{path}, line {start + 1}"
    if not rows:
        raise UsageError(f"{origin}: there are no rows below the header")
    names: list[str] = []
    for index, name in enumerate(header[:width]):
        names.append(name or f"Unnamed: {index}")
        while names[-1] in names[:-1]:
            names[-1] += "_"
    frame = pd.DataFrame(list(rows.values()), list(rows), names, dtype=object)
    return Sheet(path, frame, origin, separator)


def _find_header(lines: list[str], count_known: Callable[[list[str]], int]) -> tuple[int, str]:
    """The line and separator that give the most known names, or else the first with like rows."""
    ranks = {}
    for separator in SEPARATORS + RARE_SEPARATORS:
        for index, line in enumerate(lines):
            names, below = _header(line, separator), lines[index + 1 : index + 4]
            widths = {len(_header(row, separator)) for row in below if re.search(r"\d", row)}
            fits = len(names) > 1 and len(names) in widths
            # Spaces and punctuation also occur in titles and names, so they need more evidence.
            if separator in SEPARATORS or (fits and not set(line) & set(SEPARATORS)):
                known = count_known(names)
                ranks[index, separator] = known, not known and fits, any(names)
    return max(ranks, key=ranks.__getitem__)


def _header(line: str, separator: str) -> list[str]:
    line = line.strip().removeprefix("# ") if separator == " " else line  # As numpy.savetxt's.
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return list(map(trimmed, cells))


def _rows(
    path: Path, lines: list[str], start: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with the line on which it begins."""
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    line = start + 1
    for row in reader:
        cells, end = list(map(trimmed, row)), start + reader.line_num
        if end > line and "".join(lines[line - 1 : end]).count('"') % 2:
            raise UsageError(f"{path}, line {line}: a quotation mark is never closed")
        is_alone = separator == " " or not any(cells[1:])
        is_remark = is_alone and "".join(cells).startswith(("#", "```"))
        if any(cells) and not is_remark and not _RULE.fullmatch(lines[line - 1]):
            yield line, cells
        line = end + 1


def _read_json(path: Path, text: str) -> Sheet:
    """A list of records, an object that holds one such list, or a record on each line."""
    try:
        records = [_as_text(record) for value in _json_values(text) for record in _records(value)]
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: this is not JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    if not records:
        raise UsageError(f"{path} holds no records")
    frame = pd.json_normalize(records).astype(object).set_axis(range(1, len(records) + 1))
    return Sheet(path, frame, str(path), unit="record")


def _json_values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_json_object), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        value, end = decoder.raw_decode(text, space.end())
        yield value


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if record.setdefault(trimmed(key), value) is not value:
            raise ValueError(f"a record has the key {key!r} twice")
    return record


def _records(value: Any) -> list[dict[Any, Any]]:
    if isinstance(value, list):  # The items of a row without keys are named by position.
        if not all(isinstance(row, dict | list) for row in value):
            raise ValueError('JSON must hold records, like [{"step": 0, "score": 1.5}]')
        return [row if isinstance(row, dict) else dict(enumerate(row)) for row in value]
    if not isinstance(value, dict):
        return _records([value])
    nested = [k for k, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(nested) != 1:
        return [value]
    return [value | record for record in _records(value.pop(nested[0]))]


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_text(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return "" if value is None else trimmed(str(value).encode(errors="replace").decode())


def is_matrices(path: Path) -> bool:
    """Whether `export --npz` wrote it."""
    if path.suffix.lower() != ".npz" or not zipfile.is_zipfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment.startswith(b'{"tasks":')
    except zipfile.BadZipFile:
        return False


def _read_matrices(path: Path) -> Sheet:
    with read_arrays(path, "an export of score matrices") as matrices:
        about = json.loads(matrices.zip.comment)
        scale = {"measure": about.get("measure", RETURN)}
        if (normalize := about["normalize"]) != "none":
            scale = {"measure": f"{normalize}-normalised score", "random": 0, "reference": 1}
        records = [
            {"algo": algo, "env": env, "seed": run, "score": score} | scale
            for algo, matrix in matrices.items()
            for env, column in zip(about["tasks"], matrix.astype(float).T.tolist(), strict=True)
            for run, score in enumerate(column)
            if not np.isnan(score)  # NaN fills the columns of tasks with fewer runs.
        ]
    note = "Imported from score matrices, which hold final scores only. A seed is a row's number."
    return Sheet(path, pd.DataFrame(_as_text(records)), str(path), unit="score", notes=[note])
