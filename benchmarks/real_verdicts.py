"""Whether `compare` can tell, on real runs: its errors, its power, and a few known cases.

python -m benchmarks.real_verdicts [splits] [cases] [--jobs N] [--out results/verdicts]
"""

import argparse
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

import bench
from bench.comparing.text import interval_of
from bench.stats.bootstrap import Floats
from bench.stats.scores import normalizer_of, score_together
from bench.stats.sequential import Design
from bench.store.baselines import shipped_results
from bench.store.selection import Run, current_runs, grouped
from bench.suites.reading import find_suite
from benchmarks.planted_bug import EndlessGAE
from benchmarks.sequential import BETTER, CHUNK, SEED_COUNTS, VERDICTS, WORSE, outcomes

SUITE, EXPERIMENTS, POWER = "frontier", 2000, 0.8
LEADS = np.arange(0.002, 1, 0.002)
CASES = [
    ("ppo-rnn", "ppo", SUITE),
    (EndlessGAE, "ppo", SUITE),
    ("dqn[n_step=1]", "rainbow", SUITE),  # This way round, the dearer one is not trained.
    ("rainbow", "dqn[n_step=1]", "arcade"),
]


def normalized(runs: list[Run]) -> Floats:
    """`[tasks, seeds]`, both in sorted order."""
    rows, ordered = [], sorted(runs, key=lambda run: (run.result.env, run.seed))
    for of_task in grouped(ordered, lambda run: run.result.env).values():
        scale, (scores,) = score_together(of_task)
        rows.append(normalizer_of(scale, [])(scores.values("final")))
    return np.array(rows)


def shipped(algo: str) -> Floats:
    results = (row for env in find_suite(SUITE).envs for row in shipped_results(env, algo))
    return normalized(current_runs(results))


def halves(scores: Floats) -> Floats:
    """`[2, experiments, tasks, seeds]`: random splits of the seeds into two algorithms."""
    rng = np.random.default_rng(0)
    shuffled = np.stack([rng.permutation(scores, 1) for _ in range(EXPERIMENTS)])
    return np.stack(np.split(shuffled, 2, axis=-1))


def with_equal_means(ours: Floats, theirs: Floats) -> Floats:
    """The same, of two algorithms' resampled seeds. They still differ on each task."""
    rng, size = np.random.default_rng(0), (EXPERIMENTS, SEED_COUNTS[-1])
    drawn = [rng.choice(scores - scores.mean(), size, axis=1) for scores in (ours, theirs)]
    return np.stack(drawn).swapaxes(1, 2)


def verdicts_of(
    pairs: Floats, baselines: int = 1, lead: float = 0, rounds: int | None = None
) -> Floats:
    """One for each experiment, where the first algorithm gains `lead` on every task."""
    design, chunks = Design(SEED_COUNTS, baselines), []
    for start in range(0, EXPERIMENTS, CHUNK):
        x, y = pairs[:, start : start + CHUNK]
        chunks.append(outcomes(x + lead, y, design, str(start), rounds=rounds)[0])
    return np.concatenate(chunks)


def smallest_lead(pairs: Floats, baselines: int) -> float:
    """That the first round calls `better` with the wanted power."""

    def is_found(lead: float) -> bool:
        return np.mean(verdicts_of(pairs, baselines, lead, rounds=1) == BETTER) >= POWER

    return float(LEADS[bisect_left(LEADS, True, key=is_found)])


def splits(jobs: int | None, out: str) -> Iterator[str]:
    theirs = shipped("ppo")
    count = theirs.shape[1]
    more = bench.run(
        SUITE, algos=["ppo"], seeds=2 * SEED_COUNTS[-1] - count, first_seed=count, cohort_size=10,
        jobs=jobs, out=out, report=False, quiet=True,
    )  # fmt: skip
    ppo = np.concatenate([theirs, normalized(more.runs)], axis=1)
    verdicts = verdicts_of(halves(ppo))
    shares = ", ".join(f"{word} {np.mean(verdicts == at):.1%}" for at, word in enumerate(VERDICTS))
    wrong = np.isin(verdicts, (BETTER, WORSE)).mean()
    yield f"{EXPERIMENTS} splits of {ppo.shape[1]} seeds of ppo: {wrong:.1%} differ ({shares})"
    rainbow = shipped("rainbow")
    for name, pairs in {
        "ppo over itself": halves(ppo),
        "rainbow over itself": halves(rainbow),
        "ppo over rainbow": with_equal_means(ppo, rainbow),
        "ppo over ppo-lru": with_equal_means(ppo, shipped("ppo-lru")),
    }.items():
        one, two = (smallest_lead(pairs, baselines) for baselines in (1, 2))
        yield f"Round 1 finds a lead of {name} of {one:.3f}; with two baselines, {two:.3f}"


def cases(jobs: int | None, out: str) -> Iterator[str]:
    for algo, baseline, suite in CASES:
        options = {"suite": suite, "jobs": jobs, "out": out, "report": False, "quiet": True}
        comparison = bench.compare(algo, baseline, **options)
        (found,) = comparison.baselines
        effect = interval_of(found.effect, found.low, found.high)
        case = f"{comparison.algo} against {baseline} on {suite}"
        yield f"{case}: {found.verdict} {effect}, {found.seeds} seeds"


def main() -> None:
    parts = {part.__name__: part for part in (splits, cases)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", default="results/verdicts")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(parts)}")
    for name in options.parts or parts:
        for line in parts[name](options.jobs, options.out):
            print(line, flush=True)


if __name__ == "__main__":
    main()
