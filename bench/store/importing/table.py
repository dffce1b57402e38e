"""A table with a row for each score, as curves."""

import logging
import math
import re
import unicodedata
import zlib
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bench.errors import UsageError
from bench.store.importing.columns import (
    MEANINGS,
    Layout,
    bare,
    count_known,
    find_layout,
    offer,
    quoted,
    refusal,
)
from bench.store.importing.curve import TABLE, Curve, Options
from bench.store.importing.numerals import REAL, WHOLE, Numerals, is_blank
from bench.store.importing.sheet import read_sheet, trimmed
from bench.store.portable import SUITE_SEPARATOR, from_inert, rounded
from bench.store.result import RETURN, Scale

log = logging.getLogger("bench")

_SEED_IN_NAME = re.compile(
    r"(?i)(?:seed[ _=-]?|__(?=\d+__)|^(?:run|trial)?[ _-]?(?=\d+$))(\d{1,18})"
)
"""As in `ppo-seed3`, CleanRL's `Pong__ppo__3__1700000000`, and `run-3`."""


class Row(NamedTuple):
    at: int
    """Its position in the sheet."""
    score: float | None
    is_logged: bool
    """False for a log's row that holds other metrics, and no score."""
    algo: str | None = None
    env: str | None = None
    seed: int | None = None
    run_name: str = ""
    step: int | None = None
    seconds: float | None = None
    status: str = ""
    budget: int | None = None
    measure: str = ""
    random: float | None = None
    reference: float | None = None
    protocol: str = ""
    revision: str = ""
    suites: str = ""
    record: str = ""


def read_table(path: Path, options: Options) -> list[Curve]:
    layout = find_layout(read_sheet(path, partial(count_known, options=options)), options)
    sheet, seeds = layout.sheet, defaultdict(list)
    for row in _read_rows(layout, options):
        identity = row.run_name, row.budget, row.measure, row.protocol, row.revision
        seeds[row.algo, row.env, row.seed, identity].append(row)
    others = {
        name: sheet.texts(name) for name in sheet.cells.columns if name not in layout.roles.values()
    }
    curves = [_curve(layout, rows, others, options) for rows in seeds.values()]
    _check_spellings(curves)
    return curves


def tidy_name(cell: str) -> str:
    """Without padding or a terminal's colour codes, and with one spelling for each accent."""
    return unicodedata.normalize("NFC", trimmed(cell))


def _read_rows(layout: Layout, options: Options) -> list[Row]:
    sheet, roles = layout.sheet, layout.roles
    is_absent = sheet.cells.isna()
    if sheet.separator and (is_short := is_absent[list(roles.values())].any(axis=1)).any():
        row = int(is_short.argmax())
        width, count = is_absent.shape[1], sheet.cells.iloc[row].count()
        problem = f"the header has {width} cells, and this row has {count}"
        raise refusal(sheet, sheet.place(row), [problem])
    cells = {role: sheet.texts(name) for role, name in roles.items()}
    columns: dict[str, list[Any]] = {"at": list(range(len(sheet.cells)))}
    if layout.has_named_runs and "seed" in cells:
        columns["run_name"], cells["seed"] = cells["seed"], list(map(_seed_of, cells["seed"]))
    numerals = Numerals(sheet, cells, options.decimal)
    columns["score"] = numerals.reals("score")
    is_due = ~is_absent[roles["score"]].to_numpy() & (not layout.is_log)
    if any(cells.get("step", ())):
        is_due &= [step != "" for step in cells["step"]]
    columns["is_logged"] = (is_due | [score is not None for score in columns["score"]]).tolist()
    needed = options.open_roles(() if "step" in options.columns else ["step"])
    nameless: set[int] = set()
    for role in (role for role in cells if role != "score"):
        values: list[Any]
        if role in REAL + WHOLE:
            values = numerals.reals(role) if role in REAL else numerals.wholes(role)
        else:
            texts = {cell: tidy_name(from_inert(cell)) for cell in set(cells[role])}
            values = [texts[cell] for cell in cells[role]]
        empty = [row for row, value in enumerate(values) if value in (None, "")]
        if len(empty) == len(values) and role not in needed:
            continue
        for row in empty if role in ("algo", "env", "seed", "step") else ():
            if columns["is_logged"][row]:
                raise UsageError(f"{sheet.place(row)}: the {role} is empty")
        nameless.update(empty if role in ("algo", "env", "seed") else ())
        if options.frame_skip and role in ("step", "budget"):
            values = [frames and math.ceil(frames / options.frame_skip) for frames in values]
        columns[role] = values
    by_row = zip(*columns.values(), strict=True)
    rows = (Row(**dict(zip(columns, values, strict=True))) for values in by_row)
    return [row for row in rows if row.at not in nameless]


def _seed_of(name: str) -> str:
    """The seed in a run's name, or else a checksum, which is the same in every file."""
    if is_blank(name):
        return name
    match = _SEED_IN_NAME.search(name)
    return match[1] if match else str(zlib.crc32(name.casefold().encode(errors="replace")))


def _curve(
    layout: Layout, rows: list[Row], others: dict[str, list[str]], options: Options
) -> Curve:
    origin = layout.sheet.place(rows[0].at)
    in_order = sorted(rows, key=lambda row: math.inf if row.step is None else row.step)
    statuses = [row.status for row in in_order if row.status and not is_blank(row.status)]
    random, reference = (_one_value(layout, rows, role) for role in ("random", "reference"))
    rows = _each_step_once(layout, rows, others, options)
    last = rows[-1]
    seconds = [row.seconds for row in rows if row.seconds is not None and row.seconds >= 0]
    values = {name: {cells[row.at] for row in rows} - {""} for name, cells in others.items()}
    named = f"The run {last.run_name!r} is stored as seed {last.seed}."
    return Curve(
        origin,
        TABLE,
        last.algo,
        last.env,
        last.seed,
        steps=[row.step for row in rows if row.step is not None],
        scores=[row.score for row in rows],
        seconds=seconds if len(seconds) == len(rows) else [],
        measure=(layout.measure == RETURN and last.measure.lower()) or layout.measure,
        budget=last.budget,
        task={"protocol": last.protocol} if last.protocol else {},
        other_columns={
            name: found.pop()
            for name, found in values.items()
            if len(found) == 1 and bare(name) not in MEANINGS
        },
        code=last.revision,
        scale=Scale(
            random=random, reference=reference, source=None if reference is None else "the table"
        ),
        suites=last.suites.split(SUITE_SEPARATOR) if last.suites else [],
        status=statuses[-1].lower().rstrip(".!") if statuses else "",
        notes=layout.sheet.notes + [named] * bool(last.run_name and "seed" not in options.names),
        record=last.record,
    )


def _each_step_once(
    layout: Layout, rows: list[Row], others: dict[str, list[str]], options: Options
) -> list[Row]:
    scored = {row.step for row in rows if row.score is not None} - {None}
    if any(row.score is None and row.step in scored for row in rows):  # A row for each metric.
        rows = [row for row in rows if row.score is not None]
    by_step: dict[int, Row] = {}
    for row in [row for row in rows if row.is_logged] or rows[-1:]:
        first = by_step.setdefault(row.step or 0, row)
        if first is row or rounded([first.score]) == rounded([row.score]):
            continue
        sheet = layout.sheet
        problems = [
            f"{sheet.unit} {sheet.cells.index[first.at]} has another score for the same "
            f"algorithm, task, seed and step ({first.score} and {row.score})"
        ]
        names = [name for name, cells in others.items() if cells[first.at] != cells[row.at]]
        if row.step is None and "step" not in options.columns:
            problems[0] += f", and nothing names the step. {offer('step', names, options)}"
        if names:
            problems.append(
                f"they differ in {quoted(names)}. Different runs need different seeds or names"
            )
        elif row.step is not None:
            problems[0] += ". Remove one"
        raise refusal(sheet, sheet.place(row.at), problems)
    return [by_step[step] for step in sorted(by_step)]


def _one_value(layout: Layout, rows: list[Row], role: str) -> float | None:
    stated = [row for row in rows if getattr(row, role) is not None]
    stated = [row for row in stated if not math.isnan(getattr(row, role))]
    values: list[float] = [getattr(row, role) for row in stated]
    for row, value in zip(stated, values, strict=True):
        if not math.isclose(value, values[0]):
            raise UsageError(
                f"{layout.sheet.place(row.at)}: this run has two {role} scores, "
                f"{values[0]:.12g} and {value:.12g}. A task has one"
            )
    return values[-1] if values else None


def _check_spellings(curves: list[Curve]) -> None:
    """Names are kept as they are, so a slip of the keyboard would make a new algorithm or task."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    seeds: dict[tuple[str, str, int | None], Curve] = {}
    for curve in curves:
        first = seeds.setdefault((_gist(curve.algo), _gist(curve.env), curve.seed), curve)
        is_respelled = (first.algo, first.env) != (curve.algo, curve.env)
        is_apart = curve.steps and set(first.steps).isdisjoint(curve.steps)
        if is_respelled and is_apart and not (first.record and curve.record):
            raise UsageError(
                f"{curve.origin}: {curve.algo!r} on {curve.env!r} seems to continue the run of "
                f"{first.algo!r} on {first.env!r}. Spell them alike, or clearly apart"
            )
        for name in filter(None, () if curve.record else (curve.algo, curve.env)):
            spellings[_gist(name)].setdefault(name, curve.origin)
    for origins in spellings.values():
        if len(origins) > 1:
            names = " and ".join(map(repr, origins))
            log.warning("%s: %s are imported as different names", origins.popitem()[1], names)


def _gist(name: str | None) -> str:
    return "".join(unicodedata.normalize("NFKC", name or "").casefold().split()).rstrip(".")
