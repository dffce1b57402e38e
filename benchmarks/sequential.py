"""Measures by simulation how often `compare` is wrong, and how soon it is right.

python -m benchmarks.sequential [--experiments 5000]

Scores have a standard deviation of 0.1 (normal, and skewed towards failure), or two peaks: a run
either learns, or stays near 0.
"""

import argparse

import numpy as np

from bench.stats.sequential import Design, Evidence

SEED_COUNTS = (5, 10, 15, 20)
MARGIN = 0.05
PERMUTATIONS = 1000
"""Fewer than `compare` makes, for speed. The bound on errors holds for any number."""
CHUNK = 100
"""Experiments that share their permutations."""

SHAPES = {
    "normal": lambda rng, size: rng.normal(0.7, 0.1, size),
    "skewed": lambda rng, size: 1 - rng.exponential(0.1, size),
    "two peaks": lambda rng, size: (rng.random(size) < 0.7) * 0.9 + rng.normal(0, 0.03, size),
}
BETTER, WORSE, EQUIVALENT, UNDECIDED = range(4)


def outcomes(x, y, design, name=""):
    """For each experiment, its verdict and the seeds that it took."""
    verdicts, seeds = np.full(len(x), UNDECIDED), np.zeros(len(x))
    for count in design.seed_counts:
        if not (live := np.flatnonzero(verdicts == UNDECIDED)).size:
            break
        seen = Evidence(x[live, :, :count], y[live, :, :count], design, PERMUTATIONS, name)
        within = seen.is_above(-MARGIN) & seen.is_below(MARGIN)
        answers = [within, seen.is_above(0), seen.is_below(0)]
        verdicts[live] = np.select(answers, [EQUIVALENT, BETTER, WORSE], UNDECIDED)
        seeds[live] = count
    return verdicts, seeds


def simulate(draw_x, draw_y, tasks, experiments, baselines=1):
    """Verdicts and seeds, each `[baselines, experiments]`."""
    rng, design = np.random.default_rng([tasks, baselines]), Design(SEED_COUNTS, baselines)
    chunks = []
    for start in range(0, experiments, CHUNK):
        size = min(CHUNK, experiments - start), tasks, SEED_COUNTS[-1]
        x = draw_x(rng, size)
        chunks.append(
            [outcomes(x, draw_y(rng, size), design, str(start)) for _ in range(baselines)]
        )
    return np.concatenate(chunks, axis=-1).swapaxes(0, 1)


def false_differences(draw, tasks, experiments, baselines=1):
    """How often an algorithm is called better or worse than any of its equals."""
    verdicts, _ = simulate(draw, draw, tasks, experiments, baselines)
    return np.isin(verdicts, (BETTER, WORSE)).any(axis=0).mean()


def found(verdict, draw, effect, tasks, experiments):
    """How often an algorithm that leads by `effect` gets the verdict, and the mean seeds used."""
    verdicts, seeds = simulate(lambda *where: draw(*where) + effect, draw, tasks, experiments)
    return np.mean(verdicts == verdict), seeds.mean()


def missed_failures(tasks, experiments, probability=0.1):
    """How often an algorithm that sometimes fails passes as equivalent to one that never does."""
    verdicts, _ = simulate(
        lambda rng, size: 1.0 * (rng.random(size) > probability),
        lambda rng, size: np.ones(size),
        tasks,
        experiments,
    )
    return np.mean(verdicts == EQUIVALENT)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=5000)
    many = parser.parse_args().experiments
    few, cases = many // 5, [(name, tasks) for name in SHAPES for tasks in (1, 6)]

    print("| Scores | Tasks | Equals called different | The same, with three baselines ", end="")
    print("| `equivalent` at a lead of 0.05 |\n|---|--:|--:|--:|--:|")
    for name, tasks in cases:
        rates = [false_differences(SHAPES[name], tasks, many, count) for count in (1, 3)]
        rates.append(found(EQUIVALENT, SHAPES[name], MARGIN, tasks, many)[0])
        print(f"| {name} | {tasks} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)

    print("\n| Scores | Tasks | `better` at a lead of 0.05 | 0.1 | 0.2 | 0.4 ", end="")
    print("| `equivalent` at 0 |\n|---" + "|--:" * 6 + "|")
    for name, tasks in cases:
        asked = [*((BETTER, lead) for lead in (0.05, 0.1, 0.2, 0.4)), (EQUIVALENT, 0)]
        cells = (found(verdict, SHAPES[name], lead, tasks, few) for verdict, lead in asked)
        text = " | ".join(f"{rate:.0%} ({seeds:.0f})" for rate, seeds in cells)
        print(f"| {name} | {tasks} | {text} |", flush=True)

    for tasks in (1, 6):
        print(f"One failure in ten is missed on {tasks} tasks: {missed_failures(tasks, few):.1%}")


if __name__ == "__main__":
    main()
