"""What the policies did, beside their scores: success by case, coverage, and skills."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from bench.reporting.render import maps
from bench.reporting.render.blocks import Block, Cell, Figure, ReportTable, Text, estimate_cell
from bench.reporting.study import ReportEntry, ReportTask
from bench.reporting.view import View
from bench.stats.aggregates import mean
from bench.stats.bootstrap import Floats, estimate
from bench.store.files import slug
from bench.store.result import (
    COVERAGE,
    ILLEGAL_MOVES,
    INCEPTION_SCORE,
    LOST,
    MUTUAL_INFORMATION,
    WON,
    Details,
)
from bench.text import MISSING, listed


def cases(view: View) -> Iterator[Block]:
    won = [(task, name) for task in view.tasks for name in _names(task) if name.startswith(WON)]
    yield from _table(
        view, "won", "The percentage of the last evaluation's episodes with a return above 0, "
        "which is a win or a goal that was reached", won, 100,
    )  # fmt: skip
    games = [task for task in view.tasks if ILLEGAL_MOVES in _names(task)]
    lost = [(task, name) for task in games for name in _names(task) if name.startswith(LOST)]
    yield from _table(view, "lost", "The percentage that was lost", lost, 100)
    if games:
        entries = (entry for task in games for entry in task.entries.values())
        algos = [entry.algo for entry in entries if _values(entry, ILLEGAL_MOVES).any()]
        yield Text(
            f"Illegal moves were made in the last evaluation by {listed(algos)}."
            if algos
            else "No seed made an illegal move in its last evaluation.",
            "warning" if algos else "plain",
        )


def coverage(view: View) -> Iterator[Block]:
    tasks = [task for task in view.tasks if COVERAGE in _names(task)]
    about = "The percentage of a GridWorld's states that training reached"
    yield from _table(view, "coverage", about, [(task, COVERAGE) for task in tasks], 100)
    for task in tasks:
        visits = {
            entry.algo: np.mean(counts, axis=0)
            for entry in view.entries_of(task)
            if (counts := [details.visits for details in _details(entry) if details.visits])
        }
        yield Figure(
            _file(view, "visits", task),
            f"How often training on {task.label} arrived in each cell, as the mean over seeds. No "
            "seed reached a white cell.",
            partial(maps.visit_maps, visits, _tiles(task), view.options.width),
        )


def skills(view: View) -> Iterator[Block]:
    tasks = [task for task in view.tasks if task.measure == INCEPTION_SCORE]
    about = (
        "The mutual information of skill and state in nats, as a lower bound from a classifier's "
        "held-out episodes"
    )
    yield from _table(view, "information", about, [(t, MUTUAL_INFORMATION) for t in tasks], 1)
    for task in tasks:
        typical = {entry.algo: _of_median_seed(entry) for entry in view.entries_of(task)}
        if paths := {algo: details.paths for algo, details in typical.items() if details.paths}:
            yield Figure(
                _file(view, "skills", task),
                f"Where each skill goes on {task.label}, for the seed with the median score. Each "
                "colour is a skill, and a dot ends a path.",
                partial(maps.skill_maps, paths, _tiles(task), view.options.width),
            )


def _table(
    view: View, name: str, about: str, rows: Sequence[tuple[ReportTask, str]], unit: float
) -> Iterator[Block]:
    """A row for each metric of a task, and a column for each algorithm."""
    algos = [algo for algo in view.algos if any(algo in task.entries for task, _ in rows)]
    lines, records = [], []
    for task, metric in rows:
        case = metric.partition("/")[2]
        lines.append([Cell(f"{task.label}: {case}" if case else task.label)])
        for entry in (task.entries.get(algo) for algo in algos):
            if entry is None or not len(values := unit * _values(entry, metric)):
                lines[-1].append(Cell(MISSING))
                continue
            found = estimate(mean(entry.sample(values)))
            lines[-1].append(estimate_cell(found, 2 - round(math.log10(unit))))
            records.append((task.label, case, entry.algo, len(values), *found, np.median(values)))
    if records:
        columns = ["env", "case", "algo", "seeds", "mean", "low", "high", "median"]
        caption = f"{about}: the mean over seeds, with its 95% confidence interval."
        yield ReportTable(view.file(name), caption, ["Task", *algos], lines, columns, records)


def _details(entry: ReportEntry) -> list[Details]:
    return [run.result.details[run.row] for run in entry.runs if run.result.details]


def _names(task: ReportTask) -> list[str]:
    every = (details for entry in task.entries.values() for details in _details(entry))
    return list(dict.fromkeys(name for details in every for name in details.figures))


def _values(entry: ReportEntry, name: str) -> Floats:
    return np.array([each.figures[name] for each in _details(entry) if name in each.figures])


def _tiles(task: ReportTask) -> list[str]:
    results = (run.result for entry in task.entries.values() for run in entry.runs)
    return next((result.tiles for result in results if result.tiles), [])


def _of_median_seed(entry: ReportEntry) -> Details:
    done = [run for run in entry.runs if run.status == "done" and run.result.details]
    done.sort(key=lambda run: run.result.scores[run.row][-1] or 0.0)
    return next((run.result.details[run.row] for run in done[len(done) // 2 :]), Details())


def _file(view: View, kind: str, task: ReportTask) -> str:
    return view.file(f"{kind}-{slug(task.env)}")
