"""Checks the shipped rows that will stand beside a plan's own, by taking their records afresh."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from bench.errors import UsageError
from bench.planning.plan import Plan, baseline_job
from bench.store.baselines import candidate_rows, shipped_results, why_outdated
from bench.store.folder import read_folder
from bench.store.result import RunKey
from bench.text import listed

if TYPE_CHECKING:
    from bench.execution.session import Session


def check_baselines(plan: Plan, session: "Session", labels: Collection[str] = ()) -> Plan:
    """The plan, with each job told which shipped rows on its task are outdated.

    The rows are those that its report would add, and the plan's own rows among `labels`.
    """
    run_keys = {job.run_key.task_key: job.run_key for job in plan.jobs}
    stored = [result for result in read_folder(session.out).values() if not result.imported]
    own: list[RunKey] = [*stored, *(job.run_key for job in plan.jobs)]
    rows = [row for row, _ in candidate_rows(own) if row.task_key in run_keys]
    for run_key in run_keys.values():
        named = (row for label in labels for row in shipped_results(run_key.env, label))
        rows += [row for row in named if row.task_key == run_key.task_key]

    outdated: dict[str, dict[str, str]] = {row.task_key: {} for row in rows}
    checked = []
    for row in {(row.algo, row.task_key): row for row in rows}.values():
        try:
            checked.append((row, baseline_job(plan, row.algo, run_keys[row.task_key])))
        except UsageError as error:
            outdated[row.task_key][row.algo] = f"it cannot run here: {error}"
    jobs = session.identified(replace(plan, jobs=[job for _, job in checked])).jobs
    for (row, _), job in zip(checked, jobs, strict=True):
        if reason := why_outdated(row, job.run_key, job.defaults):
            outdated[row.task_key][row.algo] = reason

    names = defaultdict(list)
    for key, reasons in outdated.items():
        for label, reason in reasons.items():
            names[reason].append(f"{label} on {run_keys[key].env}")
    for reason, some in names.items():
        session.say(f"The shipped results of {listed(some, 4)} no longer hold, since {reason}.")
    told = [j.with_run_key(outdated_baselines=outdated.get(j.run_key.task_key)) for j in plan.jobs]
    return replace(plan, jobs=told)
