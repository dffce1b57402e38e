"""Learning curves, the speed of learning, and the metrics of single runs."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.reporting.render import plots
from bench.reporting.render.blocks import (
    Block,
    Cell,
    Figure,
    ReportTable,
    SingleRuns,
    estimate_cell,
)
from bench.reporting.study import ReportEntry, ReportTask
from bench.reporting.view import View, raw_name
from bench.stats.aggregates import iqm, mean
from bench.stats.bootstrap import Floats, band, estimate
from bench.stats.curves import MOST_POINTS, align, area_under_curve
from bench.store.selection import Run
from bench.text import decimals_for, number

FAR_QUICKER = 10
IQM_RESAMPLES = 500
"""Fewer than usual, since the IQM of a curve needs a sort at every point."""


def curves(view: View) -> Iterator[Block]:
    about = f"Mean {raw_name(view.tasks)} over seeds, with 95% confidence bands"
    notes = ""
    if any(_levels(task) for task in view.tasks):
        notes = " Dotted lines mark the random policy, and the reference if there is one."
    if any(entry.result.imported for _, entry in view.entries):
        notes += " Imported runs are drawn over the range that all of their seeds cover."
    yield from _curves(view, "curves-steps", f"{about}, by environment steps.{notes}", None)
    for machine, mark in () if view.options.brief else view.machines.items():
        caption = (
            f"{about}, by training time on {machine}. Seeds that train together share their time "
            "equally, and evaluation is not counted."
        )
        yield from _curves(view, f"curves-seconds{mark}", caption, machine)


def _curves(view: View, name: str, caption: str, machine: str | None) -> Iterator[Block]:
    """By steps, or by the seconds of one machine."""
    panels = []
    for task in view.tasks:
        if lines := [line for entry in view.entries_of(task) if (line := _line(entry, machine))]:
            measure = "" if task.measure == raw_name(view.tasks) else f" ({task.measure})"
            panels.append(plots.Panel(task.label + measure, lines, _levels(task)))
    if not any(len(line.x) > 1 for panel in panels for line in panel.lines):
        return
    x = "seconds per seed" if machine else "environment steps"
    ends = [[line.x[-1] for line in panel.lines] for panel in panels]
    # On a linear axis, a quick algorithm beside a slow one would be a vertical stroke.
    log = machine is not None and any(FAR_QUICKER * min(some) < max(some) for some in ends)
    if log := log and min(map(min, ends)) > 0:
        x += " (logarithmic)"
        panels = [panel._replace(lines=list(map(_after_start, panel.lines))) for panel in panels]
    draw = partial(
        plots.lines, panels, view.styles, view.options.width, x, raw_name(view.tasks), log
    )
    yield Figure(view.file(name), caption, draw)


def _after_start(line: plots.Line) -> plots.Line:
    return plots.Line(line.algo, line.x[line.x > 0], line.band[:, line.x > 0])


def _line(entry: ReportEntry, machine: str | None) -> plots.Line | None:
    runs = entry.timed_on(machine) if machine else entry.curves
    if not runs:
        return None
    steps = [curve.steps for curve in runs]
    x, scores = align(steps, [curve.scores for curve in runs])
    if machine:
        x = align(steps, [curve.seconds for curve in runs])[1].mean(axis=0)
    return plots.Line(entry.algo, x, band(mean(entry.sample(scores))))


def _levels(task: ReportTask) -> list[float]:
    return [score for score in (task.scale.random, task.scale.reference) if score is not None]


def areas(entry: ReportEntry) -> Floats:
    return np.array([area_under_curve(curve.steps, curve.scores) for curve in entry.curves])


def speed(view: View) -> Iterator[Block]:
    yield from _over_all_tasks(view)
    yield from _areas_table(view)


def _over_all_tasks(view: View) -> Iterator[Block]:
    tasks = view.ranking.normalizers
    runs = [curve for task in tasks for algo in view.compared for curve in task.ranked[algo].curves]
    if len(tasks) < 2 or any(len(curve.steps) < 2 for curve in runs):
        return
    start = max(curve.steps[0] / curve.steps[-1] for curve in runs)
    shares = np.linspace(start, 1, min(11, max(len(curve.steps) for curve in runs)))

    def along(entry: ReportEntry) -> Floats:
        return np.array([np.interp(shares * c.steps[-1], c.steps, c.scores) for c in entry.curves])

    samples = {algo: view.ranking.sample(algo, along, IQM_RESAMPLES) for algo in view.compared}
    lines = [plots.Line(algo, 100 * shares, band(iqm(samples[algo]))) for algo in samples]
    yield Figure(
        view.file("curves-iqm"),
        f"The IQM over {len(tasks)} tasks during training, with 95% confidence bands from "
        f"{IQM_RESAMPLES} resamples.",
        partial(
            plots.lines, [plots.Panel("", lines)], view.styles, view.options.width,
            "% of each task's budget", f"IQM {view.score_name}",
        ),
    )  # fmt: skip


def _areas_table(view: View) -> Iterator[Block]:
    ranking, threshold = view.ranking, view.options.solved_at
    samples = {algo: ranking.sample(algo, areas) for algo in view.compared}
    found = {
        algo: estimate(iqm(sample))
        for algo, sample in samples.items()
        if all(np.isfinite(runs).all() for runs in sample.scores.values())
    }
    if not found:
        return
    caption = (
        f"Area under the learning curve: the mean {view.score_name} during training, as the IQM "
        "of all runs with its 95% confidence interval."
    )
    solved = {}
    if threshold is not None and ranking.normalize == view.options.normalize:
        caption += f" A task is solved if the median seed ends at {number(threshold)} or more."
        for algo in found:
            medians = map(np.median, ranking.finals[algo].scores.values())
            solved[algo] = sum(bool(median >= threshold) for median in medians)
    decimals, tasks = decimals_for(area.value for area in found.values()), len(ranking.normalizers)
    yield ReportTable(
        view.file("speed"),
        caption,
        ["Algorithm", "Area under the curve", *(["Tasks solved"] if solved else [])],
        [
            [view.algo_cell(algo), estimate_cell(area, decimals)]
            + ([Cell(f"{solved[algo]} of {tasks}", solved[algo])] if solved else [])
            for algo, area in found.items()
        ],
        ["algo", "auc", "low", "high", "solved", "tasks"],
        [(algo, *area, solved.get(algo), tasks) for algo, area in found.items()],
    )


def single_runs(view: View) -> Iterator[Block]:
    data: dict[str, dict[str, Any]] = {}
    for task, entry in view.entries:
        runs = [run for run in entry.runs if run.status != "failed" and len(run.result.steps) > 1]
        if runs:
            data.setdefault(task.label, {})[entry.algo] = list(map(_single_run, runs))
    if data and not view.options.brief:
        yield SingleRuns(data)


def _single_run(run: Run) -> dict[str, Any]:
    result, row = run.result, run.row
    every = math.ceil(len(result.steps) / MOST_POINTS)
    named = {f"score ({result.protocol.measure})": result.scores} | result.metrics
    return {
        "seed": run.seed,
        "steps": result.steps[::-every][::-1],
        # As text of four digits, which keeps the page small. A missing value is empty.
        "curves": {
            name: ",".join(["" if v is None else f"{v:.4g}" for v in rows[row][::-every][::-1]])
            for name, rows in named.items()
        },
    }
