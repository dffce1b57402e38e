"""Which runs of a working folder a report shows, and which it leaves out."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from bench.counts import format_count
from bench.errors import UsageError, unknown
from bench.reporting.options import Options
from bench.store.baselines import MARK
from bench.store.result import Result
from bench.store.selection import Run, current_runs, grouped, on_current_tasks
from bench.text import listed
from bench.variant_syntax import parse_variant, variant_label

OLDER_REVISION = "older revision"
OTHER_BEHAVIOUR = "the task behaved differently"
OTHER_BUDGET = "other budget"
OTHER_PROTOCOL = "other evaluation or task version"


class PassedOver(NamedTuple):
    env: str
    algo: str
    reason: str
    budget: int
    seeds: int


def choose(results: Sequence[Result], options: Options) -> tuple[list[Run], list[PassedOver]]:
    """For each task the newest revisions under one protocol, and the runs of other tools."""
    results = _named(results, options)
    current = current_runs(results)
    chosen = [
        run
        for runs in grouped(current, lambda run: run.result.env).values()
        for run in _under_one_protocol(runs, options)
    ]
    if results and not chosen:
        budgets = map(format_count, sorted({result.protocol.steps for result in results}))
        raise UsageError(f"no result has the budget of --steps. There are: {listed(budgets, 12)}")
    return chosen, _passed_over(results, current, chosen)


def _named(results: Sequence[Result], options: Options) -> list[Result]:
    """The results that --suite, --env and --algo select."""
    algos, envs = {r.algo for r in results}, {r.env for r in results}
    for name in options.labels:
        if name not in algos | envs:
            raise unknown("algorithm or task", name, algos | envs, "in --label")
    wanted = shown_suites(results, options)
    if options.suites:
        envs = {result.env for result in results if wanted.intersection(result.suites)}
    if options.envs:
        envs &= {stored_name(env, {r.env for r in results}, "task") for env in options.envs}
    if options.algos:
        names = algos | {algo.removesuffix(MARK) for algo in algos}
        algos = {stored_name(algo, names, "algorithm") for algo in options.algos}
        algos |= {algo + MARK for algo in algos}
    elif options.suites:
        algos = rows_of(wanted, results)
    selected = [result for result in results if result.algo in algos and result.env in envs]
    if results and not selected:
        raise UsageError("no result matches --suite, --algo and --env at once")
    return selected


def shown_suites(results: Iterable[Result], options: Options) -> set[str]:
    """Those of --suite, or else all that the results have."""
    suites = {suite for result in results for suite in result.suites}
    return {stored_name(suite, suites, "suite") for suite in options.suites} or suites


def rows_of(suites: set[str], results: Iterable[Result]) -> set[str]:
    """The algorithms that ran for these suites, or for none. Other suites may share their tasks."""
    return {r.algo for r in results if not r.suites or suites.intersection(r.suites)}


def stored_name(given: str, names: Collection[str], kind: str) -> str:
    """The name that results know something by, from the way in which `run` was given it."""
    spellings = [given, given.rpartition(".py:")[2], PurePath(given).stem]
    with suppress(UsageError):
        spellings.insert(2, variant_label(*parse_variant(spellings[1])))
    by_lowercase = {name.lower(): name for name in sorted(names)}
    for spelling in spellings:
        if spelling in names or spelling.lower() in by_lowercase:
            return spelling if spelling in names else by_lowercase[spelling.lower()]
    raise unknown(kind, given, sorted(names), "in these results")


def _under_one_protocol(runs: list[Run], options: Options) -> list[Run]:
    def is_wanted(run: Run) -> bool:
        return not options.steps or run.result.protocol.steps in options.steps

    def preference(item: tuple[str, list[Run]]) -> tuple[object, ...]:
        protocol, results = item[0], [run.result for run in item[1]]
        return (
            protocol in options.protocols,
            any(result.error is None for result in results),
            results[0].protocol.steps,
            max(result.last_used for result in results),
            protocol,
        )

    imported = [run for run in runs if run.result.imported is not None]
    ours = [run for run in runs if run.result.imported is None and is_wanted(run)]
    if not ours:
        return list(filter(is_wanted, imported))
    return max(grouped(ours, lambda r: r.result.protocol.id).items(), key=preference)[1] + imported


def _passed_over(results: list[Result], current: list[Run], chosen: list[Run]) -> list[PassedOver]:
    def identities(some: Iterable[Result]) -> dict[int, tuple[str, ...]]:
        distinct = {id(result): result for result in some}
        return {key: (r.env, r.algo, r.protocol.id, r.revision) for key, r in distinct.items()}

    newest, shown = (set(identities(r.result for r in runs).values()) for runs in (current, chosen))
    budgets = {(r.result.env, r.result.protocol.steps) for r in chosen if r.result.imported is None}
    identity, seeds = identities(results), set()
    on_same_task = set(map(id, on_current_tasks(results)))
    for result in results:
        if identity[id(result)] in shown:
            continue
        budget = result.protocol.steps
        reason = OTHER_PROTOCOL if (result.env, budget) in budgets else OTHER_BUDGET
        if identity[id(result)] not in newest:
            reason = OLDER_REVISION if id(result) in on_same_task else OTHER_BEHAVIOUR
        row = result.env, result.algo, reason
        seeds |= {((*row, budget), identity[id(result)], seed) for seed in result.seeds}
    counts = Counter(row for row, _, _ in seeds)
    return [PassedOver(*row, count) for row, count in sorted(counts.items())]
