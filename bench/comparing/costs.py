"""What a seed of each algorithm takes to train, on one machine."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from bench.execution.session import Session
from bench.machine import hardware
from bench.planning.job import Job
from bench.stats.scores import Scores
from bench.store.files import digest, write_atomically
from bench.store.result import RunKey, StoredModel
from bench.store.selection import grouped
from bench.text import listed


class Cost(NamedTuple):
    """Training seconds of a seed."""

    ours: float
    theirs: float
    is_estimate: bool


class Side(NamedTuple):
    """One algorithm on one task."""

    scores: Scores
    job: Job
    """Its first cohort, as it would be trained here."""

    def seconds_on(self, machine: str) -> float | None:
        timed = [c for c in self.scores.curves if c.machine == machine and c.seconds.size]
        return fmean(curve.seconds[-1] for curve in timed) if timed else None


class ShortRun(StoredModel):
    """Kept in the results folder, so that the same command gives the same answer."""

    machine: str
    seconds: float


def costs_of(sides: Mapping[str, tuple[Side, Side]], session: Session) -> dict[str, Cost | str]:
    """By task: the cost, or why there is none.

    It is measured on a machine that trained both or, failing that, estimated by short runs here.
    """
    measured = {env: cost for env, pair in sides.items() if (cost := _measured(*pair))}
    theirs = _short_runs({env: sides[env][1].job for env in sides if env not in measured}, session)
    return {**measured, **_estimated({env: sides[env][0] for env in theirs}, theirs, session)}


def ratio_of(costs: Iterable[Cost]) -> float | None:
    """Of the total times. There is none against a baseline that takes no time."""
    seconds = [(cost.ours, cost.theirs) for cost in costs]
    total = sum(theirs for _, theirs in seconds)
    return sum(ours for ours, _ in seconds) / total if total else None


def cost_notes(baseline: str, costs: Mapping[str, Cost | str]) -> Iterator[str]:
    """`costs` has, for each task, its cost or why there is none."""
    known = {env: cost for env, cost in costs.items() if isinstance(cost, Cost)}
    if estimated := [env for env, cost in known.items() if cost.is_estimate]:
        yield (
            f"The cost on {listed(estimated)} is an estimate from a short run here, since the two "
            "were not trained on one machine."
        )
    if known and ratio_of(known.values()) is None:
        yield f"There is no cost ratio, since {baseline} takes no time to train."
    for reason, envs in grouped(sorted(costs.keys() - known), costs.__getitem__).items():
        yield f"No cost on {listed(envs)}, since a short run failed: {reason}"


def _measured(ours: Side, theirs: Side) -> Cost | None:
    for machine in dict.fromkeys(curve.machine for curve in reversed(ours.scores.curves)):
        mine, other = ours.seconds_on(machine), theirs.seconds_on(machine)
        if mine is not None and other is not None:
            return Cost(mine, other, is_estimate=False)
    return None


def _estimated(
    ours: Mapping[str, Side], theirs: Mapping[str, ShortRun | str], session: Session
) -> dict[str, Cost | str]:
    """Beside their short runs. We need one too where we were trained on another machine."""
    costs: dict[str, Cost | str] = {}
    waiting: dict[str, float] = {}
    for env, run in theirs.items():
        if isinstance(run, str):
            costs[env] = run
        elif (seconds := ours[env].seconds_on(run.machine)) is None:
            waiting[env] = run.seconds
        else:
            costs[env] = Cost(seconds, run.seconds, is_estimate=True)
    for env, run in _short_runs({env: ours[env].job for env in waiting}, session).items():
        if isinstance(run, str):
            costs[env] = run
        else:
            costs[env] = Cost(run.seconds, waiting[env], is_estimate=True)
    return costs


def _short_runs(jobs: Mapping[str, Job], session: Session) -> dict[str, ShortRun | str]:
    """Of one algorithm, by task: its short run, or why that failed."""
    paths = {env: session.out / "costs" / _file_name(job.run_key) for env, job in jobs.items()}
    found: dict[str, ShortRun | str] = {}
    for env, path in paths.items():
        with suppress(OSError, ValueError):
            found[env] = ShortRun.model_validate_json(path.read_bytes())
    if not (missing := [env for env in jobs if env not in found]):
        return found
    session.say(f"Timing a short run of {jobs[missing[0]].run_key.algo} on {listed(missing)}.")
    answers = session.estimate_seconds([jobs[env] for env in missing])
    for env, answer in zip(missing, answers, strict=True):
        if isinstance(answer, Exception):
            found[env] = str(answer)
            continue
        found[env] = run = ShortRun(machine=answer[0], seconds=answer[1])
        if not session.request.debug:
            with suppress(OSError):  # The folder may be read-only, and the figure is no less good.
                write_atomically(paths[env], run.model_dump_json().encode() + b"\n")
    return found


def _file_name(run_key: RunKey) -> str:
    return f"cost-{digest([run_key.series, len(run_key.seeds), hardware()])}.json"
