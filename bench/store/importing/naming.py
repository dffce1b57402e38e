"""Settles a curve's algorithm, task, seed and budget, which decide what it is pooled with."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from bench.errors import UsageError
from bench.store.importing.columns import KNOWN, normalized
from bench.store.importing.curve import NOUNS, TABLE, Curve
from bench.store.result import Result

log = logging.getLogger("bench")

BUILT_IN = {
    "CartPole-v1": "cartpole",
    "Acrobot-v1": "acrobot",
    "MountainCar-v0": "mountaincar",
    "Pendulum-v1": "pendulum",
    "MountainCarContinuous-v0": "mountaincar-continuous",
}
"""The Gymnasium ids whose dynamics a built-in task reproduces."""

TOLERANCE = 0.1
"""Runs seldom end on their budget: they finish a rollout, or stop within an episode."""

_NOT_A_HYPERPARAMETER = re.compile(
    r"(?i)(.*[\W_])?(id|index|time|timestamp|date|seconds|hours?|runtime|duration|notes?|comments?"
    r"|host|path|fps|sps|return|score|std|sem|ci)|(run.?)?name|unnamed.*|\s*"
)
"""Bookkeeping and outcomes, which are expected to differ between seeds."""


def name_curves(curves: list[Curve], names: dict[str, Any]) -> None:
    """Apply the options, and label other tools' runs to tell them from Cohort's."""
    for key, value in names.items():
        _replace(curves, key, value)
    runs: dict[tuple[str | None, str | None], dict[str, int]] = defaultdict(dict)
    for curve in curves:
        if curve.run_name and curve.seed is None:
            numbers = runs[curve.algo, curve.env]
            curve.seed = numbers.setdefault(curve.run_name, len(numbers))
            curve.notes.append(f"The run {curve.run_name!r} is stored as seed {curve.seed}.")
        if lacking := [key for key in ("algo", "env", "seed") if getattr(curve, key) is None]:
            nouns = " or ".join(NOUNS[key] for key in lacking)
            flags = " and ".join(f"--{key}" for key in lacking)
            raise UsageError(f"{curve.origin}: nothing names the {nouns}. Give {flags}")
        if curve.tool == TABLE:
            continue
        curve.algo = f"{curve.algo} ({curve.tool})"
        if "env" not in names and curve.env in BUILT_IN and not curve.task:
            curve.notes.append(
                f"{curve.env} is shown as {BUILT_IN[curve.env]}, which has the same dynamics."
            )
            curve.env = BUILT_IN[curve.env]


def _replace(curves: list[Curve], key: str, value: str | int) -> None:
    said = sorted({getattr(curve, key) for curve in curves} - {None})
    if key == "seed" and not said:
        said = sorted({curve.run_name for curve in curves if curve.run_name})
    if len(said) > 1:
        raise UsageError(
            f"--{key} would give one name to the {NOUNS[key]}s {said[0]!r} and {said[1]!r}. "
            "Leave it out, or import them one at a time"
        )
    for curve in curves:
        setattr(curve, key, value)


def settle_budgets(curves: list[Curve], stored: list[Result], steps: int | None) -> None:
    """A budget is `steps`, or what the files state, or else about where the curve ends."""
    known, earlier = defaultdict(set), {}
    peers: dict[tuple[str | None, str | None], set[int]] = defaultdict(set)
    for result in stored:
        known[result.imported, result.env].add(result.protocol.steps)
        seed = result.imported, result.algo, result.env, result.seeds[0], *result.steps[-1:]
        earlier[seed] = result.protocol.steps
    for curve in curves:
        if steps is None and _stopped_early(curve):
            curve.notes.append(f"The run ends well short of its {curve.budget:,} steps.")
            curve.budget = None
        curve.budget = steps or curve.budget
        curve.steps = curve.steps or [curve.budget or 0]
    for curve in sorted(curves, key=lambda c: (c.budget is None, c.is_unfinished, -c.last_step)):
        budgets, last = known[curve.tool, str(curve.env)], curve.last_step
        if curve.budget is None and curve.is_unfinished:  # Where it stopped says nothing.
            curve.budget = max(peers[curve.algo, curve.env] or budgets, default=last)
        elif curve.budget is None:
            near = (budget for budget in budgets if abs(budget - last) < TOLERANCE * budget)
            seed = curve.tool, str(curve.algo), str(curve.env), curve.seed or 0, last
            curve.budget = earlier.get(seed, max(near, default=last))
        budgets.add(curve.budget)
        peers[curve.algo, curve.env].add(curve.budget)


def _stopped_early(curve: Curve) -> bool:
    """Whether a tool's run lacks a point that was due well within its budget."""
    if curve.tool == TABLE or not curve.budget:
        return False
    before, last = [0, *curve.steps][-2:]
    return last + (last - before) <= (1 - TOLERANCE) * curve.budget


def warn_of_hyperparameters(curves: list[Curve]) -> None:
    """Seeds that a table gives one name are pooled, though another column may tell them apart."""
    pools = defaultdict(list)
    for curve in curves:
        pools[curve.algo, curve.env, curve.budget, curve.measure, curve.code].append(curve)
    warned = set()
    for (algo, env, *_), seeds in pools.items():
        values = defaultdict(set)
        for name, cell in (item for curve in seeds for item in curve.other_columns.items()):
            if normalized(name) not in KNOWN and not _NOT_A_HYPERPARAMETER.fullmatch(name):
                values[name].add(_value(cell))
        for name in (name for name in values if len(values[name]) > 1):
            shown = ", ".join(value[:40] for value in sorted(values[name])[:4])
            note = f"The seeds of {algo!r} on {env!r} are pooled, but differ in {name!r} ({shown})."
            for curve in seeds:
                curve.notes.append(note)
            if (algo, name) not in warned:
                warned.add((algo, name))
                advice = "If it is a hyperparameter, give each value its own algorithm name"
                log.warning("%s: %s %s", seeds[0].origin, note, advice)


def _value(cell: str) -> str:
    """So that 0.001 and 1e-3 are one value."""
    with suppress(ValueError):
        return f"{float(cell):.15g}"
    return repr(cell)
