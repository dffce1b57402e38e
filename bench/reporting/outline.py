"""The order of a report. A section is a function from a `View` to blocks, and is listed here."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from bench.reporting.blocks import Block, Heading
from bench.reporting.sections import (
    answer,
    behaviour,
    cost,
    learning,
    methods,
    published,
    ranking,
    scores,
    variants,
)
from bench.reporting.sections.timings import timings
from bench.reporting.study import Study
from bench.reporting.view import View
from bench.store.files import slug
from bench.store.timings import Timings

Section: TypeAlias = Callable[[View], Iterator[Block]]
Outline: TypeAlias = dict[str, Section]

RANKING: Outline = {"Ranking": ranking.ranking}
BY_TASK: Outline = {
    "Learning curves": learning.curves,
    "Final scores": scores.finals,
    "Variants": variants.variants,
    "Success by case": behaviour.cases,
    "Coverage": behaviour.coverage,
    "Skills": behaviour.skills,
}
"""For each suite."""
ACROSS_TASKS: Outline = {
    "Heat map": scores.heat_map,
    "Profiles": ranking.profiles,
    "Head to head": ranking.head_to_head,
    "Learning speed": learning.speed,
    "Cost": cost.cost,
}
"""For the whole, and again for a suite that compares more than the whole can."""
CLOSING: Outline = {
    "Published figures": published.published,
    "Failed and diverged seeds": scores.trouble,
    "Every score": scores.every_score,
    "Time by phase": cost.phases,
    "Single trials": learning.trials,
    "Methods": methods.methods,
    "Passed over": methods.passed_over,
}


def outline(study: Study, records: Sequence[Timings]) -> Iterator[Block]:
    whole = View(study, study.tasks)
    if study.tasks:
        suites = _suites(study)
        opening: Outline = {"Summary": answer.summary}
        yield from _sections(whole, opening | RANKING | ({} if suites else BY_TASK) | ACROSS_TASKS)
        for title, view in suites:
            yield Heading(title)
            yield from answer.verdict(view)
            is_covered = study.options.brief or whole.comparison.covers(view.comparison)
            more = {} if is_covered else ACROSS_TASKS
            yield from _sections(view, RANKING | BY_TASK | more, level=3)
        yield from _sections(whole, CLOSING)
    if records:
        yield Heading("Timings of the core")
        yield from timings(records, study.options.width)


def _sections(view: View, sections: Outline, level: int = 2) -> Iterator[Block]:
    for title, section in sections.items():
        if blocks := list(section(view)):
            yield Heading(title, level)
            yield from blocks


def _suites(study: Study) -> list[tuple[str, View]]:
    """A view of each suite and of the tasks in none, unless all would show the same."""
    groups = {
        (f"Suite: {suite}", slug(suite)): [task for task in study.tasks if suite in task.suites]
        for suite in sorted({suite for task in study.tasks for suite in task.suites})
    }
    loose = [task for task in study.tasks if not task.suites]
    groups["Tasks in no suite", "no_suite"] = [task for task in loose if task.verified]
    groups["Imported tasks", "imported_tasks"] = [task for task in loose if not task.verified]
    if all(tasks in ([], study.tasks) for tasks in groups.values()):
        return []
    return [
        (title, View(study, tasks, f"-{name}")) for (title, name), tasks in groups.items() if tasks
    ]
