"""A table with a row for each score, as curves."""

import logging
import math
import unicodedata
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from bench.errors import UsageError
from bench.store.csv_record import SUITE_SEPARATOR, from_inert, rounded
from bench.store.importing import columns
from bench.store.importing.columns import Format
from bench.store.importing.curve import TABLE, Curve, Options, unpacked
from bench.store.importing.numerals import REAL, WHOLE, NumberParser, is_blank, is_number
from bench.store.importing.sheet import Sheet, folded, read_sheet, refusal, trimmed
from bench.store.result import RETURN, Scale

log = logging.getLogger("bench")

Row: TypeAlias = Any
"""A named tuple with a field for each role, which is None where the table has nothing."""


def read_table(path: Path, options: Options) -> list[Curve]:
    sheet = read_sheet(path, partial(columns.count_known, options=options))
    format = columns.find_format(sheet)
    roles = columns.find_roles(sheet, format, options)
    _expand_lists(sheet, roles)
    measure = columns.measure_of(roles["score"])
    if roles["score"] == "Value":  # TensorBoard names the metric only in the file's name.
        measure = columns.measure_of(unpacked(path).stem.rpartition("tag-")[2])
        sheet.notes.append(f"The values are read as the {measure}, by the file's name.")
    if options.frame_skip:
        sheet.notes.append(f"The table counts frames, of which {options.frame_skip} make a step.")
    elif "frame" in roles.get("step", "").lower():
        sheet.notes.append("Each frame counts as a step, since no --frame-skip was given.")
    runs = defaultdict(list)
    for row in _parse(sheet, roles, format, options).itertuples():
        identity = row.run_name, row.budget, row.measure, row.protocol, row.revision
        runs[row.algo, row.env, row.seed, identity].append(row)
    curves = [_curve(sheet, rows, measure, options) for rows in runs.values()]
    _check_spellings(curves)
    return curves


def tidy_name(cell: str) -> str:
    """Without padding or a terminal's colour codes, and with one spelling for each accent."""
    return unicodedata.normalize("NFC", trimmed(cell))


def _expand_lists(sheet: Sheet, roles: dict[str, str]) -> None:
    """A JSON record whose scores are a list becomes a row for each of them."""
    if sheet.separator:
        return
    lengths = sheet.cells.map(lambda cell: len(cell) if isinstance(cell, list) else -1)
    scores = lengths[roles["score"]]
    if "step" in roles and (is_uneven := lengths[roles["step"]] != scores).any():
        names = f"{roles['step']!r} and {roles['score']!r}"
        raise UsageError(f"{sheet.place(is_uneven.idxmax())}: {names} are not lists of one length")
    sheet.cells = sheet.cells.explode([name for name in lengths if lengths[name].equals(scores)])


def _parse(sheet: Sheet, roles: dict[str, str], format: Format, options: Options) -> pd.DataFrame:
    """A column for each role, `others` for the other cells, and `is_logged`: is a score due?"""
    is_absent = sheet.cells[list(set(roles.values()))].isna()
    if sheet.separator and (is_short := is_absent.any(axis=1)).any():
        problem = f"the header has {sheet.cells.shape[1]} cells, and this row has fewer"
        raise refusal(sheet.place(is_short.idxmax()), [problem], sheet.cells.columns)
    cells = {role: sheet.texts(name) for role, name in roles.items()}
    seeds = [cell for cell in set(cells.get("seed", ())) if not is_blank(cell)]
    if seeds and not (all if format.reshape else any)(map(is_number, seeds)):
        cells["run_name"] = cells.pop("seed")
    numbers = NumberParser(sheet, cells, options.decimal)
    values: dict[str, Any] = dict.fromkeys([*columns.NAMES, "run_name"])
    for role, column in cells.items():
        if role not in REAL + WHOLE:
            names = {cell: tidy_name(from_inert(cell)) or None for cell in set(column)}
            values[role] = [names[cell] for cell in column]
        elif options.frame_skip and role in ("step", "budget"):
            values[role] = [n and math.ceil(n / options.frame_skip) for n in numbers.parse(role)]
        else:
            values[role] = numbers.parse(role)
    others = {name: sheet.texts(name) for name in sheet.cells.columns.drop(is_absent.columns)}
    for *above, last in others.values():
        if above and is_number(above[-1]) and folded(last) in ("total", "sum", "mean", "average"):
            raise UsageError(f"{sheet.place(sheet.cells.index[-1])}: remove the summary row")
    values["others"] = [{name: others[name][i] for name in others} for i in range(len(is_absent))]
    rows = pd.DataFrame(values, sheet.cells.index, dtype=object)
    is_empty = rows[["algo", "env", "seed", "run_name", "step"]].dropna(axis=1, how="all").isna()
    is_due = ~(is_absent[roles["score"]] | format.is_log | is_empty.get("step", False))
    rows["is_logged"] = is_due | rows["score"].map(lambda score: score is not None)
    for role in is_empty.columns:
        if (is_lacking := is_empty[role] & rows["is_logged"]).any():
            raise UsageError(f"{sheet.place(is_lacking.idxmax())}: the {role} is empty")
    return rows[~is_empty.drop(columns="step", errors="ignore").any(axis=1)]


def _curve(sheet: Sheet, rows: list[Row], measure: str, options: Options) -> Curve:
    origin = sheet.place(rows[0].Index)
    rows.sort(key=lambda row: math.inf if row.step is None else row.step)
    statuses = [row.status for row in rows if row.status and not is_blank(row.status)]
    random, reference = (_one_value(sheet, rows, role) for role in ("random", "reference"))
    rows = _each_step_once(sheet, rows, options)
    last = rows[-1]
    seconds = [row.seconds for row in rows if row.seconds is not None and row.seconds >= 0]
    others = {name: {row.others[name] for row in rows} - {""} for name in last.others}
    return Curve(
        origin,
        TABLE,
        last.algo,
        last.env,
        last.seed,
        last.run_name,
        steps=[row.step for row in rows if row.step is not None],
        scores=[row.score for row in rows],
        seconds=seconds if len(seconds) == len(rows) else [],
        measure=(measure == RETURN and (last.measure or "").lower()) or measure,
        budget=last.budget,
        task={"protocol": last.protocol} if last.protocol else {},
        other_columns={name: cells.pop() for name, cells in others.items() if len(cells) == 1},
        code=last.revision or "",
        scale=Scale(
            random=random, reference=reference, source=None if reference is None else "the table"
        ),
        suites=last.suites.split(SUITE_SEPARATOR) if last.suites else [],
        status=statuses[-1].lower().rstrip(".!") if statuses else "",
        notes=list(sheet.notes),
        record=last.record or "",
    )


def _each_step_once(sheet: Sheet, rows: list[Row], options: Options) -> list[Row]:
    scored = {row.step for row in rows if row.score is not None} - {None}
    if any(row.score is None and row.step in scored for row in rows):  # A row for each metric.
        rows = [row for row in rows if row.score is not None]
    by_step: dict[int, Row] = {}
    for row in [row for row in rows if row.is_logged] or rows[-1:]:
        first: Row = by_step.setdefault(row.step or 0, row)
        if first is row or rounded([first.score]) == rounded([row.score]):
            continue
        names = [name for name in row.others if first.others[name] != row.others[name]]
        remedy = "Remove one, or give different runs different seeds or names"
        if row.step is None and "step" not in options.columns:
            remedy = f"Nothing names the step. {columns.advice('step', names, sheet, options)}"
        problems = [
            f"{sheet.name_row(first.Index)} has another score for the same "
            f"algorithm, task, seed and step ({first.score} and {row.score}). {remedy}"
        ]
        problems += [f"they differ in {' and '.join(map(repr, names))}"] if names else []
        raise refusal(sheet.place(row.Index), problems, sheet.cells.columns)
    return list(by_step.values())


def _one_value(sheet: Sheet, rows: list[Row], role: str) -> float | None:
    stated = {v: row for row in rows if (v := getattr(row, role)) is not None and not math.isnan(v)}
    first: float | None = next(iter(stated), None)
    for value, row in stated.items():
        if first is not None and not math.isclose(value, first):
            problem = f"this run has two {role} scores, {first:.12g} and {value:.12g}"
            raise UsageError(f"{sheet.place(row.Index)}: {problem}. A task has one")
    return first


def _check_spellings(curves: list[Curve]) -> None:
    """Names are kept as they are, so a typo would make a new algorithm or task."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    seeds: dict[tuple[str, str, int | None], Curve] = {}
    for curve in curves:
        first = seeds.setdefault((folded(curve.algo), folded(curve.env), curve.seed), curve)
        is_respelled = (first.algo, first.env) != (curve.algo, curve.env)
        is_apart = curve.steps and set(first.steps).isdisjoint(curve.steps)
        if is_respelled and is_apart and not (first.record and curve.record):
            raise UsageError(
                f"{curve.origin}: {curve.algo!r} on {curve.env!r} seems to continue the run of "
                f"{first.algo!r} on {first.env!r}. Spell them alike, or clearly apart"
            )
        for name in filter(None, () if curve.record else (curve.algo, curve.env)):
            spellings[folded(name)].setdefault(name, curve.origin)
    for origins in spellings.values():
        if len(origins) > 1:
            names = " and ".join(map(repr, origins))
            log.warning("%s: %s are imported as different names", origins.popitem()[1], names)
