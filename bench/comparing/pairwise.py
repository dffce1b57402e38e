"""The algorithm against one baseline, from round to round."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bench.comparing.confounds import differences
from bench.comparing.result import Finding, TaskFinding
from bench.stats.bootstrap import Estimate
from bench.stats.scores import normalizer_of, reference_normalizer, score_together
from bench.stats.sequential import Design, Evidence, Verdict, verdict_of
from bench.stats.summary import notes_of
from bench.store.selection import Run, grouped
from bench.text import counted, listed


class Pairing:
    """The two algorithms' runs on one task, in the order of their seeds."""

    def __init__(self, ours: Sequence[Run], theirs: Sequence[Run], design: Design) -> None:
        self.scale, (self.ours, self.theirs) = score_together(ours, theirs)
        raw = np.array([self.ours.finals, self.theirs.finals])
        self.scores = normalizer_of(self.scale, (raw[:, :n] for n in design.seed_counts))(raw)
        """Normalised, `[2, seeds]`."""

    @property
    def seconds(self) -> tuple[float, float] | None:
        """The mean training time of a seed of each, on hardware that both have used."""
        sides = self.ours, self.theirs
        for machine in dict.fromkeys(curve.machine for curve in reversed(self.ours.curves)):
            ours, theirs = ([c.seconds[-1] for c in side.timed_on(machine)] for side in sides)
            if ours and theirs:
                return float(np.mean(ours)), float(np.mean(theirs))
        return None


@dataclass
class PairwiseTest:
    baseline: str
    envs: list[str]
    """The tasks that both can run."""
    design: Design
    margin: float
    rounds: int = 0
    pairings: dict[str, Pairing] = field(default_factory=dict)
    estimate: Estimate = field(default=Estimate(0, -np.inf, np.inf))

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.estimate, self.margin)

    @property
    def seeds(self) -> int:
        return self.design.seed_counts[self.rounds - 1]

    def analyze(self, ours: Mapping[str, list[Run]], theirs: Mapping[str, list[Run]]) -> None:
        """One interim analysis, given each task's runs of all rounds so far."""
        for env, before in self.pairings.items():
            if before.theirs.result.revision != theirs[env][0].result.revision:
                self.design = replace(self.design, forfeited=self.rounds)
        self.rounds += 1
        self.pairings = {e: Pairing(ours[e], theirs[e], self.design) for e in self.envs}
        self.estimate = self._estimate(self.pairings.values())

    def finding(self, shipped: Sequence[str], outdated: Mapping[str, str]) -> Finding:
        """`shipped` names the tasks on which the baseline's runs came with Cohort."""
        (effect, low, high), pairings = self.estimate, self.pairings.values()
        runs = (run for pairing in pairings for run in (*pairing.ours.runs, *pairing.theirs.runs))
        return Finding(
            baseline=self.baseline,
            verdict=self.verdict,
            effect=effect,
            low=low,
            high=high,
            seeds=self.seeds,
            rounds=self.rounds,
            cost_ratio=_cost_ratio(pairings),
            tasks=[self._on(env, env in shipped) for env in self.envs],
            differences=differences((p.ours.result, p.theirs.result) for p in pairings),
            notes=[*self._notes(shipped), *self._outdated_notes(outdated), *notes_of(runs)],
        )

    def _estimate(self, pairings: Collection[Pairing]) -> Estimate:
        if _are_identical(pairings):  # The test takes runs as independent, and would not notice.
            return Estimate(0, 0, 0)
        ours, theirs = np.stack([pairing.scores for pairing in pairings], axis=1)
        return Evidence(ours, theirs, self.design).estimate()

    def _on(self, env: str, shipped: bool) -> TaskFinding:
        pairing = self.pairings[env]
        effect, low, high = self._estimate([pairing])
        return TaskFinding(
            env=env,
            effect=effect,
            low=low,
            high=high,
            score=pairing.ours.finals.mean(),
            baseline_score=pairing.theirs.finals.mean(),
            cost_ratio=_cost_ratio([pairing]),
            shipped=shipped,
        )

    def _outdated_notes(self, outdated: Mapping[str, str]) -> Iterator[str]:
        for reason, envs in grouped(outdated, outdated.__getitem__).items():
            yield (
                f"The shipped results of {self.baseline} on {listed(envs)} no longer hold, since "
                f"{reason}. It was trained here."
            )

    def _notes(self, shipped: Sequence[str]) -> Iterator[str]:
        pairings = self.pairings.values()
        if _are_identical(pairings):
            yield "The two have the same learning curves, seed for seed."
        elif self.verdict == "equivalent":
            yield f"A failure too rare to show in {counted(self.seeds, 'seed')} is not ruled out."
        if not np.isfinite(self.estimate.low):
            yield "These are too few seeds for any verdict. Raise --max-seeds."
        if shipped:
            yield f"{self.baseline}'s results on {listed(shipped)} are the shipped ones."
        if self.design.forfeited:
            yield (
                f"Shipped seeds of {self.baseline} ran out, so it was trained here from the first "
                "seed on, and the test began again with the unspent part of its error rate."
            )
        if untimed := [env for env, pairing in self.pairings.items() if pairing.seconds is None]:
            hint = " --no-shipped trains the baseline here." if shipped else ""
            yield f"No cost on {listed(untimed)}: the two were not trained on one machine.{hint}"
        if unscaled := [
            env for env, p in self.pairings.items() if not reference_normalizer(p.scale)
        ]:
            yield (
                f"Without a reference on {listed(unscaled)}, 1 stands for the range of the first "
                "round's scores and the random policy's."
            )
        for side in (side for pairing in pairings for side in (pairing.ours, pairing.theirs)):
            if diverged := side.count("diverged"):
                yield (
                    f"{counted(diverged, 'seed')} of {side.result.algo} diverged on "
                    f"{side.result.env}. Such a seed scores as the random policy does."
                )


def _are_identical(pairings: Collection[Pairing]) -> bool:
    """Whether the two have the same curves seed for seed, although the seeds differ."""
    curves = [[[c.scores for c in side.curves] for side in (p.ours, p.theirs)] for p in pairings]
    seeds_differ = any(np.ptp(ours, axis=0).any() for ours, _ in curves)
    return seeds_differ and all(np.array_equal(ours, theirs) for ours, theirs in curves)


def _cost_ratio(pairings: Collection[Pairing]) -> float | None:
    timed = [seconds for pairing in pairings if (seconds := pairing.seconds)]
    return sum(ours for ours, _ in timed) / sum(theirs for _, theirs in timed) if timed else None
