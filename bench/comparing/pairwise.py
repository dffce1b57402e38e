"""The algorithm against one baseline, from round to round."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bench.comparing.confounds import differences
from bench.comparing.result import Finding, TaskFinding
from bench.comparing.scoring import Pairing, are_identical
from bench.reporting.selection import grouped
from bench.reporting.summary import notes_of
from bench.stats.bootstrap import Estimate
from bench.stats.sequential import Design, Evidence, Verdict, verdict_of
from bench.store.selection import Run
from bench.text import counted, listed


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
        return self.design.looks[self.rounds - 1]

    def look(self, ours: Mapping[str, Sequence[Run]], theirs: Mapping[str, Sequence[Run]]) -> None:
        """Test once more, given each task's runs of all rounds so far."""
        for env, before in self.pairings.items():
            if before.theirs.runs[0].result.revision != theirs[env][0].result.revision:
                self.design = replace(self.design, forfeited=self.rounds)
        self.rounds += 1
        self.pairings = {e: Pairing(ours[e], theirs[e], self.design.looks) for e in self.envs}
        self.estimate = self._estimate(list(self.pairings.values()))

    def finding(self, shipped: Sequence[str], outdated: Mapping[str, str]) -> Finding:
        """`shipped` names the tasks on which the baseline's runs came with Cohort."""
        effect, low, high = self.estimate
        return Finding(
            baseline=self.baseline,
            verdict=self.verdict,
            effect=effect,
            low=low,
            high=high,
            seeds=self.seeds,
            rounds=self.rounds,
            cost_ratio=_cost_ratio(list(self.pairings.values())),
            tasks=[self._on(env, env in shipped) for env in self.envs],
            differences=differences(self.pairings),
            notes=[*self._notes(shipped), *self._outdated_notes(outdated), *self._stored_notes()],
        )

    def _estimate(self, pairings: Sequence[Pairing]) -> Estimate:
        if are_identical(pairings):  # The test takes runs as independent, and would not notice.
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

    def _stored_notes(self) -> list[str]:
        sides = (side for p in self.pairings.values() for side in (p.ours, p.theirs))
        return notes_of(run for side in sides for run in side.runs)

    def _notes(self, shipped: Sequence[str]) -> Iterator[str]:
        pairings = self.pairings.values()
        if are_identical(pairings):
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
                "seed on, and the test began again with what was left of its error allowance."
            )
        if untimed := [p.task.env for p in pairings if p.seconds is None]:
            hint = " --no-shipped trains the baseline here." if shipped else ""
            yield f"No cost on {listed(untimed)}: the two were not trained on one machine.{hint}"
        if unscaled := [p.task.env for p in pairings if p.task.normalizer("reference") is None]:
            yield (
                f"Without a reference on {listed(unscaled)}, 1 stands for the range of the first "
                "round's scores and the random policy's."
            )
        for pairing in pairings:
            for side in (pairing.ours, pairing.theirs):
                if side.diverged:
                    yield (
                        f"{counted(side.diverged, 'seed')} of {side.runs[0].result.algo} diverged "
                        f"on {pairing.task.env}. Such a seed scores as the random policy does."
                    )


def _cost_ratio(pairings: Sequence[Pairing]) -> float | None:
    timed = [seconds for pairing in pairings if (seconds := pairing.seconds)]
    return sum(ours for ours, _ in timed) / sum(theirs for _, theirs in timed) if timed else None
