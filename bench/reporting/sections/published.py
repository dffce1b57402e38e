"""Published results beside ours, under the source's own hyperparameters and metric."""

from collections.abc import Iterator
from statistics import mean, stdev

from bench.reporting.render.blocks import Block, Text, plain_table
from bench.reporting.study import ReportEntry
from bench.reporting.view import View
from bench.stats.published import CLEANRL, METRIC, SUITE, difference, verdict

HEADER = {
    "env": "Task", "algo": "Algorithm", "published": "Published", "published_sd": "Its deviation",
    "ours": "Ours", "ours_sd": "Our deviation", "seeds": "Seeds", "difference": "Difference",
    "low": "Low", "high": "High", "verdict": "Verdict",
}  # fmt: skip


def published(view: View) -> Iterator[Block]:
    records = []
    for task, entry in view.entries:
        theirs, ours = CLEANRL.get((task.env, entry.result.algo)), _last_returns(entry)
        if theirs and ours and SUITE in task.suites and entry.budget == theirs.steps:
            gap, spread = difference(ours, theirs), stdev(ours) if len(ours) > 1 else None
            outcome = verdict(gap) if len(ours) == len(entry.runs) else "some seeds have no score"
            values = theirs.mean, theirs.deviation, mean(ours), spread, len(ours), *gap
            records.append((task.label, entry.algo, *values, outcome))
    if records:
        yield Text(
            "CleanRL's results are the mean return of the last 100 training episodes, over three "
            "seeds. Ours are the same, under its hyperparameters. The difference has Welch's 95% "
            "confidence interval, and a result is matched if that contains 0."
        )
        yield plain_table("published", "CleanRL's results beside ours.", HEADER, records)


def _last_returns(entry: ReportEntry) -> list[float]:
    done = (run for run in entry.runs if run.status == "done" and METRIC in run.result.metrics)
    values = (run.result.metrics[METRIC][run.row][-1] for run in done)
    return [value for value in values if value is not None]
