"""`--dry-run`: the plan, with what it will take."""

from collections.abc import Sequence

from bench.columns import aligned
from bench.counts import format_bytes, format_count, format_seconds
from bench.harness.forecast import Forecast
from bench.harness.job import Job
from bench.harness.ledger import Ledger
from bench.harness.machine import free_memory


def preview(jobs: Sequence[Job], ledger: Ledger, workers: int) -> str:
    forecast = Forecast(jobs, ledger.results)
    missing = [job for job in jobs if ledger.find(job) is None]
    rows = [("cohort", "steps", "device", "time", "memory", "disk")]
    for job in jobs:
        what = str(job.heading), format_count(job.heading.protocol.steps), job.heading.device
        sizes = format_bytes(job.needs.memory), format_bytes(job.needs.disk)
        needs = format_seconds(forecast.seconds_left(job)), *sizes
        rows.append((*what, *(needs if job in missing else ("stored", "", ""))))
    for job in {job.heading.task_key: job for job in missing}.values():
        if seconds := forecast.random_seconds_left(job):
            rows.append(
                (
                    f"random policy's score on {job.heading.env}",
                    "",
                    "cpu",
                    format_seconds(seconds),
                    "",
                    "",
                )
            )
    summary = f"Cohorts to train: {len(missing)} ({len(jobs) - len(missing)} stored)."
    return "\n".join([*aligned(rows), summary, *_totals(missing, forecast, workers)])


def _totals(jobs: list[Job], forecast: Forecast, workers: int) -> list[str]:
    if not jobs:
        return []
    typical = sum(job.needs.memory for job in jobs) / len(jobs)
    workers = max(min(workers, len(jobs), int(free_memory() / typical)), 1)
    largest = sorted(jobs, key=lambda job: job.needs.memory)[-workers:]
    seconds = forecast.total_left(jobs, workers)
    return [
        f"Estimated time: {format_seconds(seconds)} (workers: {workers})",
        f"Estimated memory: {format_bytes(sum(job.needs.memory for job in largest))}",
        f"Estimated disk: {format_bytes(sum(job.needs.disk for job in jobs))}, and "
        f"{format_bytes(sum(job.needs.checkpoint for job in largest))} of checkpoints on the way",
    ]
