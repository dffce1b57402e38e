"""Checks the shipped rows that will stand beside a plan's own, by taking their records afresh."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from bench.errors import UsageError
from bench.harness.plan import Plan, baseline_job
from bench.reporting.baselines import candidate_rows
from bench.reporting.wording import listed
from bench.store.folder import read_folder
from bench.store.result import Heading
from bench.store.shipped import shipped_results, why_outdated

if TYPE_CHECKING:
    from bench.harness.facilities import Facilities


def check_baselines(plan: Plan, facilities: "Facilities", labels: Collection[str] = ()) -> Plan:
    """The plan, with each job told which shipped rows on its task are outdated.

    The rows are those that its report would add, and the plan's own rows among `labels`.
    """
    headings = {job.heading.task_key: job.heading for job in plan.jobs}
    stored = [result for result in read_folder(facilities.out).values() if not result.imported]
    own: list[Heading] = [*stored, *(job.heading for job in plan.jobs)]
    rows = [row for row, _ in candidate_rows(own) if row.task_key in headings]
    for heading in headings.values():
        named = (row for label in labels for row in shipped_results(heading.env, label))
        rows += [row for row in named if row.task_key == heading.task_key]

    outdated: dict[str, dict[str, str]] = {row.task_key: {} for row in rows}
    checked = []
    for row in {(row.algo, row.task_key): row for row in rows}.values():
        try:
            checked.append((row, baseline_job(plan, row.algo, headings[row.task_key])))
        except UsageError as error:
            outdated[row.task_key][row.algo] = f"it cannot run here: {error}"
    jobs = facilities.identified(replace(plan, jobs=[job for _, job in checked])).jobs
    for (row, _), job in zip(checked, jobs, strict=True):
        if reason := why_outdated(row, job.heading, job.defaults):
            outdated[row.task_key][row.algo] = reason

    names = defaultdict(list)
    for key, reasons in outdated.items():
        for label, reason in reasons.items():
            names[reason].append(f"{label} on {headings[key].env}")
    for reason, some in names.items():
        facilities.say(f"The shipped results of {listed(some, 4)} no longer hold, since {reason}.")
    told = [j.with_heading(outdated_baselines=outdated.get(j.heading.task_key)) for j in plan.jobs]
    return replace(plan, jobs=told)
