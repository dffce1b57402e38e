"""`bench.compare`: add seeds in rounds until there is a verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.arguments import DEFAULT_RESULTS, Environment, as_list
from bench.comparing.result import Comparison
from bench.comparing.standing import standing_of, suite_with_baseline
from bench.comparing.text import text_of
from bench.errors import UsageError
from bench.execution.session import Session
from bench.execution.watching import Evaluation
from bench.planning.request import CHECKPOINT_SECONDS, Request
from bench.stats.criteria import MARGIN, Metric, require_margin, require_metric
from bench.store.folder import read_folder


def compare(
    algo: str | type,
    against: str | type | Sequence[str | type] = (),
    *,
    metric: Metric = "final",
    margin: float = MARGIN,
    max_seeds: int | None = None,
    fresh: bool = False,
    shipped: bool = True,
    suite: str | Path | None = None,
    envs: Environment | Sequence[Environment] = (),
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
    callback: Callable[[Evaluation], object] | str | None = None,
) -> Comparison:
    """Say whether `algo` is better than each baseline, worse, or within `margin` of it.

    Without `against` it takes the suite's `baseline`, and ranks `algo` among the suite's others.
    `metric` is `final`, a run's last evaluation, or `auc`, the area under its learning curve.
    Each round adds `seeds` seeds, up to `max_seeds`. `fresh` uses seeds that no other revision
    has seen. Algorithms may be classes, and the other arguments are those of `bench.run`.
    """
    require_metric(metric)
    require_margin(margin)
    if fresh and first_seed:
        raise UsageError("--fresh chooses its own seeds: drop --first-seed")
    request = Request.of(locals(), algos=[algo, *as_list(against)])
    rivals: list[str] = []
    if not as_list(against):
        home = suite_with_baseline(request)
        request, rivals = replace(request, algos=[algo, str(home.baseline)]), home.algos
    with Session(request) as session:
        # Imported only now, so that the worker loads torch while this process does.
        from bench.comparing.sequential import SequentialComparison

        rounds = SequentialComparison(session, metric, margin, max_seeds, fresh, shipped)
        if dry_run:
            title = f"The first of at most {len(rounds.seed_counts)} rounds:"
            session.show(rounds.missing(rounds.seed_counts[0]), title)
            return rounds.outcome()
        comparison = rounds.run()

    if not as_list(against) and comparison.verdict:
        stored = read_folder(request.out).values()
        standing = standing_of(rounds.analysed, stored, rivals, metric, shipped)
        comparison = comparison.model_copy(update={"standing": standing})
    if not quiet:
        print(text_of(comparison), flush=True)
    return comparison.model_copy(update={"report": rounds.write_report()})
