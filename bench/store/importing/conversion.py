"""Turns curves into results."""

import logging
import math
from collections import defaultdict
from datetime import datetime
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from bench.store.csv_record import from_record
from bench.store.importing.curve import Curve
from bench.store.importing.table import tidy_name
from bench.store.result import Protocol, Result

log = logging.getLogger("bench")


class Incoming(NamedTuple):
    """The result of one seed, and where it was read."""

    result: Result
    origin: str


def restore_exported(curves: list[Curve]) -> tuple[list[Incoming], list[Curve]]:
    """The results that are as Cohort exported them, and the curves that are not."""
    pairs = defaultdict(list)
    for curve in curves:
        pairs[curve.algo, curve.env].append(curve)
    restored, others = [], []
    for (algo, env), seeds in pairs.items():
        intact = [Incoming(result, curve.origin) for curve in seeds if (result := _restored(curve))]
        if len(intact) == len(seeds):
            restored += intact
            continue
        others += seeds  # All of them, so that the pair's seeds stay together.
        if any(curve.record for curve in seeds):
            log.warning(
                "%s: the rows of %r on %r have changed since their export, "
                "and are imported as a plain table",
                *(seeds[0].origin, algo, env),
            )
    return restored, others


def as_result(curve: Curve, created: datetime) -> Incoming:
    protocol = Protocol(
        task={"imported": curve.tool, "name": curve.env} | _without_paths(curve.task),
        steps=curve.budget or 0,
        evaluations=0,
        eval_episodes=curve.eval_episodes,
        max_episode_steps=0,
        measure=curve.measure,
    )
    facts = {
        "algo": curve.algo,
        "env": curve.env,
        "seeds": [curve.seed],
        "suites": curve.suites,
        "protocol": protocol,
        "settings": _without_paths(curve.settings),
        "code": curve.code,
        "created": created,
        "scale": curve.scale,
        "notes": curve.notes,
        "imported": curve.tool,
    }
    return Incoming(Result.model_validate(facts | _outcome(curve)), curve.origin)


def _restored(curve: Curve) -> Result | None:
    if not curve.record or curve.seed is None:
        return None
    scores = [score if _is_number(score) else None for score in curve.scores]
    result = from_record(curve.record, curve.seed, curve.steps, scores, curve.seconds)
    if result and (tidy_name(result.algo), tidy_name(result.env)) == (curve.algo, curve.env):
        return result
    return None


def _outcome(curve: Curve) -> dict[str, Any]:
    """A seed with no score failed, and one whose last scores are missing diverged."""
    seed = f"{curve.origin}: seed {curve.seed} of {curve.algo!r} on {curve.env!r}"
    if curve.is_unfinished:
        log.warning("%s counts as failed: its status is %r, not 'done'", seed, curve.status)
        return {"error": f"the table gives its status as {curve.status!r}"}
    if curve.status != "diverged" and all(score is None for score in curve.scores):
        log.warning("%s has no score, and counts as failed", seed)
        return {"error": "the table has no score for it"}
    kept = _evaluated(curve.scores)
    if skipped := len(curve.scores) - len(kept):
        log.warning("%s has no score at %d of its steps, which are left out", seed, skipped)
    steps = [curve.steps[index] for index in kept]
    scores = [curve.scores[index] if _is_number(curve.scores[index]) else None for index in kept]
    lost = [step for step, score in zip(steps, scores, strict=True) if score is None]
    if lost and curve.status != "diverged":
        log.warning("%s has no finite score from step %d, and counts as diverged", seed, lost[0])
    elif curve.status == "diverged" and not lost:
        lost, scores[-1] = steps[-1:], None
    return {
        "steps": steps,
        "scores": [scores],
        "seconds": [curve.seconds[index] for index in kept] if curve.seconds else [],
        "diverged": {curve.seed: lost[0]} if lost else {},
    }


def _evaluated(scores: list[float | None]) -> list[int]:
    """Where the numbers are, and the later places at which the seed had diverged."""
    numbers = [index for index, score in enumerate(scores) if _is_number(score)]
    end = numbers[-1] + 1 if numbers else 0
    is_sparse = None in scores[:end]  # Then an empty cell only means that no evaluation was due.
    rest = range(end, len(scores))
    return numbers + [index for index in rest if scores[index] is not None or not is_sparse]


def _is_number(score: float | None) -> bool:
    return score is not None and math.isfinite(score)


def _without_paths(value: Any) -> Any:
    """A result names no folder of the machine that it came from."""
    if isinstance(value, dict):
        return {key: _without_paths(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_without_paths, value))
    paths = (PurePosixPath(value), PureWindowsPath(value)) if isinstance(value, str) else ()
    return next((path.name for path in paths if path.is_absolute()), value)
