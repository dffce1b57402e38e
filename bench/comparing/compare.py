"""`bench.compare`: add seeds in rounds until there is a verdict."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.arguments import as_list, by_algorithm
from bench.comparing.result import Comparison
from bench.comparing.text import text_of
from bench.errors import UsageError
from bench.execution.scheduler import CHECKPOINT_SECONDS
from bench.execution.session import Session
from bench.planning.limits import checked_first_seed
from bench.store.folder import DEFAULT_RESULTS
from bench.store.result import Result

if TYPE_CHECKING:
    from bench.planning.plan import Plan

MARGIN = 0.05


def compare(
    algo: str | type,
    against: str | type | Sequence[str | type],
    *,
    margin: float = MARGIN,
    max_seeds: int | None = None,
    fresh: bool = False,
    shipped: bool = True,
    suite: str | Path | None = None,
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
    cluster: str | None = None,
    time_limit: float | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    tensorboard: bool = False,
    quiet: bool = False,
) -> Comparison:
    """Say whether `algo` is better than each baseline, worse, or within `margin` of it.

    Each round adds `seeds` seeds, up to `max_seeds`. `fresh` uses seeds that no other revision
    has seen. Algorithms may be classes, and the other arguments are those of `bench.run`.
    """
    baselines = as_list(against)
    if not baselines:
        raise UsageError("compare needs a baseline, like --against ppo")
    if not 0 <= margin < math.inf:
        raise UsageError(f"--margin is a normalised score of 0 or more, like 0.05: got {margin:g}")
    if fresh and first_seed:
        raise UsageError("--fresh chooses its own seeds: drop --first-seed")
    session = Session(Path(out), jobs, cluster, time_limit, checkpoint_every, tensorboard, quiet)
    with closing(session):
        session.warm_up()
        # Imported only now, so that the worker loads torch while this process does.
        from bench.comparing.sequential import SequentialComparison
        from bench.planning.plan import Request
        from bench.registry.algorithms import reference_to

        algos = [reference_to(each) for each in (algo, *baselines)]
        request = Request(
            suite, algos, as_list(envs), preset, seeds, steps,
            by_algorithm(settings), by_algorithm(sweeps), cohort_size, device, cluster is not None,
            checked_first_seed(first_seed),
        )  # fmt: skip
        sequential = SequentialComparison(
            request, session, margin=margin, max_seeds=max_seeds, fresh=fresh, shipped=shipped
        )
        for misfit in sequential.plan.misfits:
            session.say(f"Left out: {misfit}")
        if dry_run:
            first_round = sequential.missing(sequential.looks[0])
            session.show(first_round, f"The first of at most {len(sequential.looks)} rounds:")
            return sequential.outcome()
        train = _debugged if debug else lambda plan: session.fulfil(plan)[0]
        comparison = sequential.play(train, session.say)

    if not quiet:
        print(text_of(comparison), flush=True)
    if report and not debug:
        return comparison.model_copy(update={"report": _report(Path(out), sequential.plan)})
    return comparison


def _debugged(plan: "Plan") -> list[Result]:
    from bench.execution.debug import debug

    return [debug(job) for job in plan.jobs]


def _report(out: Path, plan: "Plan") -> Path:
    from bench.reporting.build import report

    return report(out, protocols={job.run_key.protocol.id for job in plan.jobs})
