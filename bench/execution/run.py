"""`bench.run`: plan, train what is missing, and report."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.arguments import as_list, by_algorithm
from bench.execution.scheduler import CHECKPOINT_SECONDS, outcome
from bench.execution.session import Session
from bench.planning.job import parse_shard, shard_of
from bench.planning.limits import checked_first_seed, require_writable
from bench.store.folder import DEFAULT_RESULTS
from bench.store.result import Result
from bench.store.selection import Run, runs_of

if TYPE_CHECKING:
    from bench.planning.plan import Plan


@dataclass(frozen=True)
class RunSummary:
    """What a run came to."""

    runs: list[Run]
    """Every seed that was asked for, trained now or before."""
    trained: int
    """How many cohorts were trained now."""
    report: Path | None = None
    """The report's `index.html`."""

    @property
    def failed(self) -> bool:
        return any(run.status == "failed" for run in self.runs)


def run(
    suite: str | Path | None = None,
    *,
    algos: str | type | Sequence[str | type] = (),
    envs: str | Sequence[str] = (),
    preset: str = "standard",
    seeds: int | None = None,
    first_seed: int = 0,
    steps: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    sweeps: Mapping[str, Sequence[Any]] | None = None,
    jobs: int | None = None,
    cohort_size: int | None = None,
    device: str = "auto",
    out: str | Path = DEFAULT_RESULTS,
    report: bool = True,
    dry_run: bool = False,
    debug: bool = False,
    shard: str | None = None,
    cluster: str | None = None,
    time_limit: float | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    tensorboard: bool = False,
    quiet: bool = False,
) -> RunSummary:
    """Train what `out` does not hold yet. The arguments are those of `python -m bench run`.

    An algorithm may also be given as its class, from a script or a notebook.
    `settings` is like `{"ppo.lr": 1e-3}`, and `sweeps` like `{"ppo.clip": [0.1, 0.2]}`.
    A wrong name or value raises `UsageError` before anything is trained.
    """
    session = Session(Path(out), jobs, cluster, time_limit, checkpoint_every, tensorboard, quiet)
    share = None if shard is None else parse_shard(shard)
    with closing(session):
        if not (debug or dry_run):
            session.warm_up()
        # Imported only now, so that the worker loads torch while this process does.
        from bench.planning.plan import Request, make_plan
        from bench.records.baselines import check_baselines
        from bench.registry.algorithms import reference_to

        request = Request(
            suite, [*map(reference_to, as_list(algos))], as_list(envs), preset, seeds, steps,
            by_algorithm(settings), by_algorithm(sweeps), cohort_size, device, cluster is not None,
            checked_first_seed(first_seed),
        )  # fmt: skip
        plan = make_plan(request, None if debug else session.guard)
        if share is not None:
            plan = replace(plan, jobs=shard_of(plan.jobs, *share))
        for misfit in plan.misfits:
            session.say(f"Left out: {misfit}")
        if not plan.jobs:
            session.say(f"Shard {shard} is empty: there are more shards than cohorts.")
        elif dry_run:
            session.show(plan)
        if dry_run or not plan.jobs:
            return RunSummary([], 0)
        if debug:
            results, trained = _debug(plan, session)
        else:
            if not session.out.is_dir():
                require_writable(session.out)
            plan = check_baselines(session.identified(plan), session)
            results, trained = session.fulfil(plan)

    run_keys = [job.run_key for job in plan.jobs]
    runs = runs_of(run_keys, results)
    if not quiet:
        from bench.stats.summary import summary_table

        print(summary_table(runs, run_keys))
    page = _report(Path(out), runs) if report and not debug else None
    return RunSummary(runs, trained, page)


def _debug(plan: "Plan", session: Session) -> tuple[list[Result], int]:
    from bench.execution.debug import debug

    results = []
    for job in plan.jobs:
        results.append(debug(job))
        session.say(outcome(results[-1]))
    return results, len(results)


def _report(out: Path, runs: list[Run]) -> Path:
    from bench.reporting.build import report

    return report(out, protocols={run.result.protocol.id for run in runs})
