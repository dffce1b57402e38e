"""What each variant does to the score of its algorithm."""

from collections.abc import Iterator

import numpy as np

from bench.reporting.blocks import Block, Cell, Table, cell, estimate_cell
from bench.reporting.study import Entry
from bench.reporting.view import View
from bench.reporting.wording import decimals_for
from bench.stats.aggregates import mean
from bench.stats.bootstrap import Estimate, Floats, estimate


def variants(view: View) -> Iterator[Block]:
    rows, records = [], []
    for task, entry in view.entries:
        name, is_variant, _ = entry.result.algo.partition("[")
        plain = next((e for e in task.ranked.values() if e.result.algo == name), None)
        if not is_variant or plain is None or entry.algo not in task.ranked:
            continue
        if len(changes := _changes(entry, plain)):
            found = estimate(mean(entry.sample(changes)))
            effect, decimals = _effect(changes, found), decimals_for([plain.mean.value, *found])
            records.append((task.label, entry.algo, plain.algo, len(changes), *found, effect))
            rows.append([
                Cell(task.label), view.algo_cell(entry.algo), cell(len(changes)),
                estimate_cell(found, decimals), Cell(effect),
            ])  # fmt: skip
    if rows:
        yield Table(
            view.file("variants"),
            "A variant's final score less that of its plain algorithm, seed by seed: the mean, "
            "with its 95% interval. The intervals are not corrected for their number, and with few "
            "seeds they are too narrow. `compare` gives a verdict.",
            ["Task", "Variant", "Seeds", "Change", "It seems"],
            rows,
            ["env", "algo", "against", "seeds", "change", "low", "high", "effect"],
            records,
        )


def _changes(entry: Entry, plain: Entry) -> Floats:
    own, others = _finals(entry), _finals(plain)
    return np.array([own[seed] - others[seed] for seed in own if seed in others])


def _finals(entry: Entry) -> dict[int, float]:
    scored = [run.seed for run in entry.runs if run.status != "failed"]
    return dict(zip(scored, entry.finals.tolist(), strict=False))


def _effect(changes: Floats, found: Estimate) -> str:
    if not changes.any():
        return "the same on every seed"
    return "higher" if found.low > 0 else "lower" if found.high < 0 else "unclear"
