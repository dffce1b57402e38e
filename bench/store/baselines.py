"""The results that come with Cohort, and the rule for whether they still hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bench.store.files import slug
from bench.store.folder import read_folder
from bench.store.result import Result, RunKey
from bench.store.selection import grouped, on_current_tasks, same_random_score
from bench.suites.reading import built_in_suites
from bench.text import listed

_PACKAGE = Path(__file__).parents[1]
FOLDERS = [_PACKAGE / "baselines", _PACKAGE.parent / "results" / "baselines"]
"""In a wheel, and in a checkout."""
MARK = " (shipped)"
OF_TASK = "the task behaves differently"

_REMOVED = object()


def shipped_folder() -> Path | None:
    return next((folder.resolve() for folder in FOLDERS if folder.is_dir()), None)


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


class Outdated(NamedTuple):
    """A shipped row that no longer holds."""

    algo: str
    env: str
    reason: str


def describe_outdated(rows: Sequence[Outdated]) -> list[str]:
    return [
        f"The shipped results of {listed((f'{row.algo} on {row.env}' for row in some), 4)} no "
        f"longer hold, since {reason}."
        for reason, some in grouped(rows, lambda row: row.reason).items()
    ]


def baselines_for(
    results: Sequence[Result], named: Collection[str] = ()
) -> tuple[list[Result], list[Outdated]]:
    """The shipped rows that a report of `results` lacks: those that hold, marked, and the rest.

    A report runs nothing, so it goes by what the latest run on each task found.
    """
    own = on_current_tasks(result for result in results if result.imported is None)
    by_task, rows, outdated = (
        grouped(own, lambda result: result.task_key),
        [],
        dict[Outdated, None](),
    )
    for row, suites in candidate_rows(own, named):
        on_task = by_task[row.task_key]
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
    shipped = grouped(found, lambda result: result.task_key)
    trained = {
        task: {r.algo for r in some}
        for task, some in grouped(own, lambda result: result.task_key).items()
    }
    asked = {name.removesuffix(MARK) for name in named}
    joins: dict[tuple[str, str], list[str]] = {}
    for suite, tasks in _tasks_by_suite(own):
        offered = {a: {result.algo for result in shipped[a]} for a in tasks if a in shipped}
        # Add none where the user trained two or more shipped algorithms and nothing else.
        wanting = [a for a in offered if len(trained[a]) == 1 or trained[a] - offered[a]]
        if not wanting:
            continue
        # A row that missed one of the tasks would take that task out of the ranking.
        everywhere = set.intersection(*(offered[task] for task in wanting))
        welcome = asked | _usual(everywhere, suite, env=shipped[wanting[0]][0].env)
        lacking = {algo for a in wanting for algo in offered[a] - trained[a] if algo in welcome}
        for row in ((task, algo) for task in wanting for algo in lacking):
            joins.setdefault(row, []).extend([suite] if suite else [])
    return [
        (r, suites)
        for task in sorted(shipped, key=lambda task: (shipped[task][0].env, task))
        for r in shipped[task]
        if (suites := joins.get((task, r.algo))) is not None
    ]


def _tasks_by_suite(results: Sequence[RunKey]) -> Iterator[tuple[str, list[str]]]:
    """What was run outside any suite comes under the empty name."""
    for suite in sorted({suite for result in results for suite in result.suites or [""]}):
        yield suite, sorted({r.task_key for r in results if suite in (r.suites or [""])})


def _usual(algos: set[str], suite: str, env: str) -> set[str]:
    """Those that `run` trains there when it is given no --algo, less the variants."""
    suites = built_in_suites()
    home = suites.get(suite) or next((one for one in suites.values() if env in one.envs), None)
    return {algo for algo in algos if "[" not in algo and (home is None or algo in home.algos)}
