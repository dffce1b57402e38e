"""Checks shipped rows against the code that is here, by taking their records afresh."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from bench.errors import UsageError
from bench.planning.job import Job
from bench.store.baselines import (
    Outdated,
    candidate_rows,
    describe_outdated,
    shipped_folder,
    shipped_results,
    why_outdated,
)
from bench.store.folder import read_folder
from bench.store.result import RunKey


def check_baselines(
    jobs: Sequence[Job],
    labels: Collection[str],
    out: Path,
    job_for: Callable[[str, RunKey], Job],
    with_records: Callable[[Sequence[Job]], list[Job]],
) -> tuple[list[Job], list[str]]:
    """The jobs, each told which shipped rows on its task are outdated, and that in words.

    The rows are those of `labels`, and those that the report of `out` would add.
    """
    tasks = {job.run_key.task_key: job.run_key for job in jobs}
    stored = [result for result in read_folder(out).values() if not result.imported]
    rows = [row for row, _ in candidate_rows([*stored, *(job.run_key for job in jobs)])]
    rows += [
        row for t in tasks.values() for label in labels for row in shipped_results(t.env, label)
    ]
    distinct = {(row.task_key, row.algo): row for row in rows if row.task_key in tasks}

    reasons: dict[tuple[str, str], str | None] = {}
    planned = {}
    for task, label in distinct:
        try:
            planned[task, label] = job_for(label, tasks[task])
        except UsageError as error:
            reasons[task, label] = f"it cannot run here: {error}"
    for key, job in zip(planned, with_records(list(planned.values())), strict=True):
        reasons[key] = why_outdated(distinct[key], job.run_key, job.defaults)

    outdated: dict[str, dict[str, str]] = {task: {} for task, _ in distinct}
    found = []
    for (task, label), reason in reasons.items():
        if reason is not None:
            outdated[task][label] = reason
            found.append(Outdated(label, tasks[task].env, reason))
    told = [job.with_run_key(outdated_baselines=outdated.get(job.run_key.task_key)) for job in jobs]
    return told, describe_outdated(found)


def keeping_shipped_rows(jobs: Sequence[Job], out: Path) -> list[Job]:
    """In the folder of the shipped results, a job takes the identity of its row if that holds."""
    if out.resolve() != shipped_folder():
        return list(jobs)

    def kept(job: Job) -> Job:
        identity = ("settings", "code", "task_record", "algo_record", "cohort_size", "device")
        now = job.run_key
        for row in shipped_results(now.env, now.algo):
            covers = row.protocol == now.protocol and set(now.seeds) <= set(row.seeds)
            if covers and row.error is None and not why_outdated(row, now, job.defaults):
                return job.with_run_key(**{name: getattr(row, name) for name in identity})
        return job

    return list(map(kept, jobs))
