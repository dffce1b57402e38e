"""`bench.import_results`: reads everything, checks it against the folder, and only then writes."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from bench.arguments import DEFAULT_RESULTS
from bench.counts import parse_count
from bench.errors import UsageError, unknown
from bench.store.csv_record import rounded
from bench.store.files import digest
from bench.store.folder import read_folder, write_result
from bench.store.importing.conversion import Incoming, as_result, restore_exported
from bench.store.importing.curve import NOUNS, TABLE, Options
from bench.store.importing.naming import name_curves, settle_budgets, warn_of_hyperparameters
from bench.store.importing.sources import read_curves
from bench.store.result import Result
from bench.store.selection import Run

log = logging.getLogger("bench")


def import_results(
    *paths: str | Path,
    out: str | Path = DEFAULT_RESULTS,
    algo: str | None = None,
    env: str | None = None,
    seed: int | None = None,
    steps: int | str | None = None,
    decimal: str | None = None,
    columns: Mapping[str, str] | None = None,
    frame_skip: int | None = None,
) -> list[Result]:
    """Add other tools' runs, and tables, to the results in `out`: all of them, or none.

    `algo`, `env`, `seed` and the budget `steps` supply what the files do not say, and replace what
    they do. `columns` names a table's column for a role, as in `{"score": "eval/return"}`, and
    `decimal` is its decimal mark. With `frame_skip`, Monitor files and tables count frames, and
    that many make a step. It returns a result for each seed that was new.
    """
    if not paths:
        raise UsageError("give a table or a folder of runs to import")
    names = {"algo": algo, "env": env, "seed": seed}
    given = {key: value for key, value in names.items() if value is not None}
    options = Options(given, dict(columns or {}), decimal, frame_skip)
    _check_options(options)
    budget, folder = None if steps is None else parse_count(steps), Path(out)
    curves = read_curves([Path(path).expanduser() for path in paths], options)
    name_curves(curves, given)
    stored = read_folder(folder)
    restored, curves = restore_exported(curves)
    settle_budgets(curves, [*stored.values(), *(result for result, _ in restored)], budget)
    warn_of_hyperparameters(curves)
    now = datetime.now(UTC)
    converted = [as_result(curve, now) for curve in curves]
    _check_scales(converted, stored)
    new = _new_seeds(restored + converted, stored)
    _write_all(new, folder)
    _warn_of_splits(new, list(stored.values()))
    return new


def _check_options(options: Options) -> None:
    if any(not options.names.get(key, key).strip() for key in ("algo", "env")):
        raise UsageError("--algo and --env need a name")
    if options.names.get("seed", 0) < 0:
        raise UsageError(f"--seed must be 0 or more: got {options.names['seed']}")
    if options.decimal not in (None, ".", ","):
        raise UsageError(f"--decimal is . or , and not {options.decimal!r}")
    if options.frame_skip is not None and options.frame_skip < 1:
        raise UsageError(f"--frame-skip must be 1 or more: got {options.frame_skip}")
    for role in options.columns.keys() - NOUNS.keys():
        raise unknown("role", role, NOUNS, "in --column")


def _check_scales(incoming: list[Incoming], stored: dict[Path, Result]) -> None:
    """A report normalises a task by one random and one reference score, so tables must agree."""
    earlier = [Incoming(r, str(path)) for path, r in stored.items() if r.imported == TABLE]
    stated: dict[tuple[str, ...], tuple[float, str]] = {}
    for index, (result, origin) in enumerate(earlier + incoming):
        for role in ("random", "reference"):
            if (value := getattr(result.scale, role)) is None:
                continue
            task = digest(result.protocol.task), result.protocol.measure, role
            first, place = stated.setdefault(task, (value, origin))
            if index >= len(earlier) and not math.isclose(first, value):
                raise UsageError(
                    f"{origin}: {result.env!r} has the {role} score {value:.12g}, but "
                    f"{first:.12g} in {place}. A task has one: make them equal, or rename one task"
                )


def _new_seeds(incoming: list[Incoming], stored: dict[Path, Result]) -> list[Result]:
    """A seed that is there already is skipped, and one that contradicts it is refused."""
    copies = defaultdict(list)
    for path, result in stored.items():
        for seed in result.seeds:
            copies[_pool(result), seed].append((str(path), _curve(Run(result, seed))))
    new = []
    for result, origin in incoming:
        curve = _curve(Run(result, result.seeds[0]))
        existing = copies[_pool(result), result.seeds[0]]
        if existing and (not curve or any(curve == other for _, other in existing)):
            continue
        if place := next((place for place, other in existing if other), None):
            raise UsageError(
                f"{origin}: {result} has other scores in {place}. "
                "If it is another run, import it alone as another seed or algorithm"
            )
        existing.append((origin, curve))
        new.append(result)
    return new


def _pool(result: Result) -> tuple[str, ...]:
    return result.algo, result.env, result.protocol.id, result.revision


def _curve(run: Run) -> list[tuple[int, str | None]]:
    if run.status == "failed":
        return []
    return list(zip(run.result.steps, rounded(run.result.scores[run.row]), strict=True))


def _write_all(results: list[Result], folder: Path) -> None:
    added = []
    try:
        for result in results:
            path = folder / result.path
            if not path.exists():
                added.append(path)
            write_result(path, result)
    except BaseException as error:
        for path in added:
            with suppress(OSError):
                path.unlink()
        if isinstance(error, OSError):
            cause = "it is a file" if folder.is_file() else error.strerror
            raise UsageError(f"cannot write to {str(folder)!r}: {cause}") from None
        raise


def _warn_of_splits(new: list[Result], stored: list[Result]) -> None:
    """Say now which seeds a report will not put in one row."""
    pairs = defaultdict(list)
    for result in stored + new:
        pairs[result.imported, result.algo, result.env].append(result)
    for tool, algo, env in dict.fromkeys((r.imported, r.algo, r.env) for r in new if r.imported):
        results = pairs[tool, algo, env]
        if len(budgets := sorted({result.protocol.steps for result in results})) > 1:
            log.warning(
                "%r on %r has budgets of %s steps, which are not pooled. If it had one, "
                "import it into a new folder with --steps",
                *(algo, env, " and ".join(f"{budget:,}" for budget in budgets)),
            )
        elif len(set(map(_pool, results))) > 1:
            log.warning(
                "%r on %r has runs with different hyperparameters or evaluations, which are not "
                "pooled. To see them side by side, import each with its own --algo",
                *(algo, env),
            )
