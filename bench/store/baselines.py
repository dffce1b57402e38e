"""The results that come with Cohort, and the rule for whether they still hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from bench.store.files import slug
from bench.store.folder import read_folder
from bench.store.result import Result, RunKey
from bench.store.selection import grouped, on_current_tasks, same_random_score
from bench.suites.reading import built_in_suites

_PACKAGE = Path(__file__).parents[1]
FOLDERS = [_PACKAGE / "baselines", _PACKAGE.parent / "results" / "baselines"]
"""In a wheel, and in a checkout."""
MARK = " (shipped)"
OF_TASK = "the task behaves differently"

_REMOVED = object()


def shipped_folder() -> Path | None:
    return next((folder for folder in FOLDERS if folder.is_dir()), None)


def shipped_results(env: str, algo: str | None = None) -> list[Result]:
    """Those on one task. Reading them all would take a second.

    They come without their times: a processor of the same name does not make it the same machine.
    """
    if (folder := shipped_folder()) is None:
        return []
    found = read_folder(folder / slug(env) / (slug(algo) if algo else "")).values()
    return [result.model_copy(update={"seconds": [], "phases": {}}) for result in found]


def why_outdated(row: Result, now: RunKey, defaults: Mapping[str, Any]) -> str | None:
    """Why a shipped row no longer holds, given the same row as it would be trained now.

    Fingerprints of code do not count. A hyperparameter that the row lacks must have its default.
    """
    if reason := why_task_differs(row, now):
        return reason
    then = {**defaults, **row.settings}
    if changed := sorted(key for key in then if then[key] != now.settings.get(key, _REMOVED)):
        return f"its hyperparameters differ in {', '.join(changed)}"
    if row.algo_record is None or now.algo_record is None:
        return "it has no record"
    difference = row.algo_record.difference(now.algo_record)
    return difference and f"the algorithm behaves differently: {difference}"


def why_task_differs(row: Result, other: RunKey) -> str | None:
    """The part of `why_outdated` that any other row on the task can tell."""
    if row.task_record is not None and other.task_record is not None:
        difference = row.task_record.difference(other.task_record)
    elif isinstance(other, Result) and not same_random_score(row, other):
        difference = "the random policy's score differs"
    else:
        return None
    return difference and f"{OF_TASK}: {difference}"


TaskSetup: TypeAlias = tuple[str, str]
"""A task, and a protocol on it."""


class Outdated(NamedTuple):
    """A shipped row that no longer holds."""

    algo: str
    env: str
    reason: str


def baselines_for(
    results: Sequence[Result], named: Collection[str] = ()
) -> tuple[list[Result], list[Outdated]]:
    """The shipped rows that a report of `results` lacks: those that hold, marked, and the rest.

    A report runs nothing, so it goes by what the latest run on each task found.
    """
    own = on_current_tasks(result for result in results if result.imported is None)
    by_task, rows, outdated = grouped(own, _arena), [], dict[Outdated, None]()
    for row, suites in candidate_rows(own, named):
        on_task = by_task[_arena(row)]
        witness = next((r for r in on_task if r.task_record is not None), on_task[0])
        found = next(
            (r.outdated_baselines for r in on_task if r.outdated_baselines is not None), {}
        )
        if reason := why_task_differs(row, witness) or found.get(row.algo):
            outdated[Outdated(row.algo, row.env, reason)] = None
        else:
            rows.append(row.model_copy(update={"algo": row.algo + MARK, "suites": suites}))
    return rows, list(outdated)


def candidate_rows(
    own: Sequence[RunKey], named: Collection[str] = ()
) -> list[tuple[Result, list[str]]]:
    """The suite's usual rows and any others that are `named`, with the suites that each joins."""
    found = (result for env in sorted({r.env for r in own}) for result in shipped_results(env))
    shipped = grouped(found, _arena)
    trained = {arena: {r.algo for r in some} for arena, some in grouped(own, _arena).items()}
    asked = {name.removesuffix(MARK) for name in named}
    joins: dict[tuple[TaskSetup, str], list[str]] = {}
    for suite, arenas in _arenas_by_suite(own):
        offered = {a: {result.algo for result in shipped[a]} for a in arenas if a in shipped}
        # A task on which several shipped algorithms were trained, and no other, has its baselines.
        wanting = [a for a in offered if len(trained[a]) == 1 or trained[a] - offered[a]]
        if not wanting:
            continue
        # A row that missed one of the tasks would take that task out of the ranking.
        everywhere = set.intersection(*(offered[arena] for arena in wanting))
        welcome = asked | _usual(everywhere, suite, env=wanting[0][0])
        lacking = {algo for a in wanting for algo in offered[a] - trained[a] if algo in welcome}
        for row in ((arena, algo) for arena in wanting for algo in lacking):
            joins.setdefault(row, []).extend([suite] if suite else [])
    return [
        (r, suites)
        for arena in sorted(shipped)
        for r in shipped[arena]
        if (suites := joins.get((arena, r.algo))) is not None
    ]


def _arena(result: RunKey) -> TaskSetup:
    return result.env, result.protocol.id


def _arenas_by_suite(results: Sequence[RunKey]) -> Iterator[tuple[str, list[TaskSetup]]]:
    """What was run outside any suite comes under the empty name."""
    for suite in sorted({suite for result in results for suite in result.suites or [""]}):
        yield suite, sorted({_arena(r) for r in results if suite in (r.suites or [""])})


def _usual(algos: set[str], suite: str, env: str) -> set[str]:
    """Those that `run` trains there when it is given no --algo, less the variants."""
    suites = built_in_suites()
    home = suites.get(suite) or next((one for one in suites.values() if env in one.envs), None)
    return {algo for algo in algos if "[" not in algo and (home is None or algo in home.algos)}
