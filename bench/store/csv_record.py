"""What lets a seed pass through a CSV file, and a spreadsheet, and come back as it was."""

import json
from collections.abc import Sequence

from bench.store.files import digest
from bench.store.result import Result
from bench.store.selection import Run

RESTORED = "Imported from an exported table, which holds no metrics or policies."
SUITE_SEPARATOR = "|"

_FORMULA_STARTS = tuple("=+-@\t\r'")
_NOT_RECORDED = {"seeds", "steps", "scores", "seconds", "metrics", "created", "reused"}


def inert(text: str) -> str:
    """Text that no spreadsheet reads as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def from_inert(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def record_of(run: Run) -> str:
    """One seed's result as JSON, with a checksum in place of the curve that its rows hold."""
    result = run.result
    own = {
        "phases": {name: total / len(result.seeds) for name, total in result.phases.items()},
        "diverged": {seed: step for seed, step in result.diverged.items() if seed == run.seed},
        "details": result.details[run.row : run.row + 1],
        "notes": [note for note in result.notes if note != RESTORED],
    }
    record = result.model_copy(update=own).model_dump(
        mode="json", exclude=_NOT_RECORDED, exclude_defaults=True
    )
    if result.imported is None:  # So that an old export never displaces a newer revision.
        record["created"] = result.last_used.isoformat()
    scores = [] if result.error is not None else result.scores[run.row]
    record["checksum"] = _checksum(record, run.seed, result.steps[: len(scores)], scores)
    return json.dumps(record, separators=(",", ":"))


def from_record(
    record: str, seed: int, steps: list[int], scores: list[float | None], seconds: list[float]
) -> Result | None:
    """The result that was exported, or None if its record or its curve has been changed."""
    try:
        data = json.loads(record)
        if "error" in data and not any(scores):
            steps, scores, seconds = [], [], []
        if data.pop("checksum") != _checksum(data, seed, steps, scores):
            return None
        curve = {"steps": steps, "scores": [scores] if steps else [], "seconds": seconds}
        notes = data.get("notes", []) + ([] if "imported" in data else [RESTORED])
        return Result.model_validate(data | curve | {"seeds": [seed], "notes": notes})
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def rounded(scores: Sequence[float | None]) -> list[str | None]:
    """Scores without the last digits, which other programs change as they read and save."""
    return [None if score is None else f"{score + 0.0:.12g}" for score in scores]


def _checksum(
    record: object, seed: int, steps: Sequence[int], scores: Sequence[float | None]
) -> str:
    return digest([record, seed, steps, rounded(scores)])
