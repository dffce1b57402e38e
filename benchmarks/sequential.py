"""Measures by simulation how often a verdict is wrong, and how soon it is right.

python -m benchmarks.sequential [--experiments 2000] [--table errors|power|failures|report]

A shape draws scores `[..., tasks, seeds]`. docs/comparing.md describes each.
"""

import argparse

import numpy as np

from bench.stats import sequential
from bench.stats.all_pairs import all_pairs
from bench.stats.criteria import MARGIN
from bench.stats.safeguards import noise_of, unseen_share, welch_half_width
from bench.stats.sequential import Design, Evidence

SEED_COUNTS = (5, 10, 15, 20)
PERMUTATIONS = 1000
"""Fewer than `compare` makes, for speed. The bound on errors holds for any number."""
CHUNK = 100
"""Experiments that share their permutations."""


def normal(mean, deviation):
    return lambda rng, size: rng.normal(mean, deviation, size)


def failing(probability, tasks=None, level=1.0):
    """Scores `level`, but now and then 0 on the first `tasks` tasks, or on all."""

    def draw(rng, size):
        fails = rng.random(size) < probability
        fails[..., tasks or size[-2] :, :] = False
        return level * ~fails

    return draw


SHAPES = {
    "normal": normal(0.7, 0.1),
    "skewed": lambda rng, size: 1 - rng.exponential(0.1, size),
    "two peaks": lambda rng, size: (rng.random(size) < 0.7) * 0.9 + rng.normal(0, 0.03, size),
    "ceiling": lambda rng, size: np.minimum(rng.normal(1, 0.1, size), 1),
}
UNLIKE = {
    "spreads 0.2 and 0.02": (normal(0.7, 0.2), normal(0.7, 0.02)),
    "skewed and normal": (SHAPES["skewed"], normal(0.9, 0.1)),
    "two peaks and normal": (SHAPES["two peaks"], normal(0.63, 0.1)),
    "rare failures and steady": (failing(0.1), normal(0.9, 0.01)),
}
"""Pairs with the same mean, which a permutation test does not promise to keep together."""
FAILURES = {
    "none": failing(0),
    "1 seed in 10": failing(0.1),
    "1 seed in 20": failing(0.05),
    "6 seeds in 10, on one task": failing(0.6, tasks=1),
    "3 seeds in 10, on one task": failing(0.3, tasks=1),
}
VERDICTS = "better", "worse", "equivalent", "undecided"
BETTER, WORSE, EQUIVALENT, UNDECIDED = range(4)


def outcomes(x, y, design, name="", permutations=PERMUTATIONS, rounds=None):
    """For each experiment, its verdict after at most `rounds`, and the seeds that it took."""
    verdicts, seeds = np.full(len(x), UNDECIDED), np.zeros(len(x))
    for count in design.seed_counts[:rounds]:
        if not (live := np.flatnonzero(verdicts == UNDECIDED)).size:
            break
        ours, theirs = x[live, :, :count], y[live, :, :count]
        seen = Evidence(ours, theirs, design, permutations, name)
        within = seen.is_above(-MARGIN) & seen.is_below(MARGIN)
        effect = np.mean(ours - theirs, axis=(1, 2))
        noise = (noise_of(scores.swapaxes(0, 1)) for scores in (ours, theirs))
        welch = welch_half_width(*noise, design.round_alpha)
        reach = np.where(within, unseen_share(ours[0].size), welch)
        answers = [
            within & (abs(effect) + reach < MARGIN),
            seen.is_above(0) & (effect > reach),
            seen.is_below(0) & (effect < -reach),
        ]
        verdicts[live] = np.select(answers, [EQUIVALENT, BETTER, WORSE], UNDECIDED)
        seeds[live] = count
    return verdicts, seeds


def simulate(draw_x, draw_y, tasks, experiments, baselines=1, seed_counts=SEED_COUNTS):
    """Verdicts and seeds, each `[baselines, experiments]`."""
    rng, design = np.random.default_rng([tasks, baselines]), Design(seed_counts, baselines)
    chunks = []
    for start in range(0, experiments, CHUNK):
        size = min(CHUNK, experiments - start), tasks, seed_counts[-1]
        x = draw_x(rng, size)
        chunks.append(
            [outcomes(x, draw_y(rng, size), design, str(start)) for _ in range(baselines)]
        )
    return np.concatenate(chunks, axis=-1).swapaxes(0, 1)


def false_differences(draw, tasks, experiments, baselines=1, against=None):
    """How often an algorithm is called better or worse than any of its equals."""
    verdicts, _ = simulate(draw, against or draw, tasks, experiments, baselines)
    return np.isin(verdicts, (BETTER, WORSE)).any(axis=0).mean()


def found(verdict, draw, effect, tasks, experiments):
    """How often an algorithm that leads by `effect` gets the verdict, and the mean seeds used."""
    verdicts, seeds = simulate(lambda *where: draw(*where) + effect, draw, tasks, experiments)
    return np.mean(verdicts == verdict), seeds.mean()


def missed_failures(tasks, experiments, draw=FAILURES["1 seed in 10"], seed_counts=SEED_COUNTS):
    """How often an algorithm that sometimes fails passes as equivalent to one that never does."""
    verdicts, _ = simulate(draw, failing(0), tasks, experiments, seed_counts=seed_counts)
    return np.mean(verdicts == EQUIVALENT)


def false_leads(draw, tasks, algos, experiments, seeds=10):
    """How often a report of equal algorithms calls any of them better than another."""
    rng, wrong = np.random.default_rng([tasks, algos]), 0
    for _ in range(experiments):
        scores = dict(enumerate(draw(rng, (algos, tasks, seeds))))
        wrong += any(each.verdict == "better" for each in all_pairs(scores, MARGIN).values())
    return wrong / experiments


def overclaims(draw, tasks, experiments):
    """How often a report of two gives a verdict that `compare` does not give on the same seeds."""
    rng, design = np.random.default_rng(tasks), Design(SEED_COUNTS)
    x, y = draw(rng, (2, experiments, tasks, SEED_COUNTS[-1]))
    x += np.linspace(0, 0.15, experiments)[:, None, None]
    verdicts, seeds = outcomes(x, y, design, permutations=sequential.PERMUTATIONS)
    reported = (
        all_pairs({"x": ours[:, :count], "y": theirs[:, :count]}, MARGIN)["x", "y"].verdict
        for ours, theirs, count in zip(x, y, seeds.astype(int), strict=True)
    )
    pairs = zip(reported, verdicts, strict=True)
    return np.mean([word not in ("undecided", VERDICTS[verdict]) for word, verdict in pairs])


def errors(experiments):
    yield (
        "Scores",
        "Tasks",
        "Equals called different",
        "With three baselines",
        "`equivalent` at 0.05",
    )
    for name, draw in SHAPES.items():
        for tasks in (1, 6):
            rates = [false_differences(draw, tasks, experiments, count) for count in (1, 3)]
            yield name, tasks, *rates, found(EQUIVALENT, draw, MARGIN, tasks, experiments)[0]
    for name, (ours, theirs) in UNLIKE.items():
        for tasks in (1, 6):
            yield name, tasks, false_differences(ours, tasks, experiments, against=theirs), "", ""


def power(experiments):
    yield "Scores", "Tasks", "`better` at a lead of 0.05", "0.1", "0.2", "0.4", "`equivalent` at 0"
    asked = [*((BETTER, lead) for lead in (0.05, 0.1, 0.2, 0.4)), (EQUIVALENT, 0)]
    for name, draw in SHAPES.items():
        for tasks in (1, 6):
            cells = (found(verdict, draw, lead, tasks, experiments // 2) for verdict, lead in asked)
            yield name, tasks, *(f"{rate:.0%} ({seeds:.0f})" for rate, seeds in cells)


def failures(experiments):
    yield "Fails on", "1 task", "1 task, `--max-seeds 60`", "6 tasks"
    cases = (1, SEED_COUNTS), (1, tuple(range(5, 61, 5))), (6, SEED_COUNTS)
    for name, draw in FAILURES.items():
        yield name, *(missed_failures(t, experiments // 2, draw, counts) for t, counts in cases)


def report(experiments):
    yield "Scores", "Tasks", "Any false lead among 2", "Among 10", "Claims more than `compare`"
    for name, draw in SHAPES.items():
        for tasks in (1, 6):
            rates = [false_leads(draw, tasks, algos, experiments // 4) for algos in (2, 10)]
            yield name, tasks, *rates, overclaims(draw, tasks, experiments // 10)


def main():
    tables = {table.__name__: table for table in (errors, power, failures, report)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=2000)
    parser.add_argument("--table", choices=tables, action="append")
    given = parser.parse_args()
    for name in given.table or tables:
        rows = tables[name](given.experiments)
        header = next(rows)
        print(f"\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
        for row in rows:
            cells = (f"{each:.1%}" if isinstance(each, float) else str(each) for each in row)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
