"""The table that a run ends with."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from bench.store.result import RETURN, RunKey
from bench.store.selection import Run
from bench.text import aligned, printable


def summary_table(runs: Sequence[Run], order: Sequence[RunKey]) -> str:
    """Median final scores as plain text, with tasks and algorithms as they come in `order`."""
    cells = defaultdict(list)
    for run in runs:
        cells[run.result.algo, run.result.env].append(run)
    envs = list(dict.fromkeys(run_key.env for run_key in order))
    algos = dict.fromkeys(run_key.algo for run_key in order)
    rows = [["", *envs], *([algo, *(_cell(cells[algo, env]) for env in envs)] for algo in algos)]
    return "\n".join(["", "Final score, median over seeds", *aligned(rows), *notes_of(runs), ""])


def notes_of(runs: Iterable[Run]) -> list[str]:
    """What the results say beside their scores, once for each row."""
    results = (run.result for run in runs)
    lines = (f"{r.algo} on {r.env}: {note}" for r in results for note in r.notes)
    return [f"warning: {printable(line)}" for line in dict.fromkeys(lines)]


def _cell(runs: list[Run]) -> str:
    finals = [run.result.scores[run.row][-1] for run in runs if run.status == "done"]
    scores = [score for score in finals if score is not None]
    troubles = Counter(run.status for run in runs if run.status != "done")
    parts = [f"{median(scores):.4g}"] if scores else []
    if scores and (measure := runs[0].result.protocol.measure) != RETURN:
        parts.append(f"({measure})")
    return " ".join(parts + [f"({count} {status})" for status, count in troubles.items()]) or "-"
