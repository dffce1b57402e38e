"""A stand-in for the workers: plans and stored results are real, and scores are a test's own."""

from unittest.mock import Mock

import numpy as np

from bench.store.behaviour import AlgorithmRecord, TaskRecord
from bench.store.files import digest
from bench.store.result import Result, Scale


class Workers:
    """`score(heading)` is the mean final score, on a scale from 0 to 100. It may raise.

    `reward(heading)` and `loss(heading)` are all that the records hold.
    """

    def __init__(self, monkeypatch):
        self.trained, self.noise, self.cpu = [], 2.0, "Ours"
        self.score = lambda heading: 50
        self.scale = Scale(random=0, reference=100)
        self.reward = lambda heading: 1.0
        self.loss = lambda heading: 1.0
        # Following imports takes most of a plan's time, and no test here edits an imported file.
        monkeypatch.setattr("bench.registry.fingerprint._locate", lambda *_: ())
        monkeypatch.setattr("bench.harness.facilities.Pool", lambda *_: Mock(call=self._call))
        monkeypatch.setattr("bench.harness.facilities.Dispatcher", self._dispatcher)

    def seeds_of(self, algo):
        return [seed for heading in self.trained if heading.algo == algo for seed in heading.seeds]

    def _call(self, calls, setup):
        return [getattr(self, f"_{call.function}")(call.argument.heading) for call in calls]

    def _record_task(self, heading):
        record = TaskRecord(values={"rewards": [self.reward(heading)]})
        return record, (self.scale.reference, self.scale.source)

    def _record_algorithm(self, heading):
        return AlgorithmRecord(values={"loss": [self.loss(heading)]})

    def _dispatcher(self, executor, ledger, *_):
        return Mock(run=lambda jobs: [self._train(job.heading, ledger) for job in jobs])

    def _train(self, heading, ledger):
        try:
            result = self._result(heading)
        except ArithmeticError as error:
            result = Result(**dict(heading), error=str(error))
        self.trained.append(heading)
        ledger.add(result)
        return result

    def _result(self, heading):
        rng = np.random.default_rng(int(digest([heading.algo, heading.env, heading.seeds]), 16))
        finals = self.score(heading) + self.noise * rng.normal(size=len(heading.seeds))
        return Result(
            **dict(heading),
            scale=self.scale,
            steps=[0, heading.protocol.steps],
            seconds=[0, 30 if heading.algo == "ppo" else 10],
            scores=[[0, None if np.isnan(final) else final] for final in finals],
            provenance={"hardware": {"cpu": self.cpu}},
        )
