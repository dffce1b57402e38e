"""What the harness requires of an algorithm, tried on very short runs."""

import io
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from algos.agent import AgentConfig, Step
from algos.parts.nest import tensors_in
from bench.checking.devices import DeviceWatch, WrongDeviceError
from bench.errors import one_line
from bench.registry.algorithms import Algorithm
from bench.registry.loading import place
from bench.training.adapters import trains_alone
from bench.training.checkpoint import Checkpoint
from bench.training.evaluation_mode import EvaluationMode
from bench.training.external_trainer import trial_class
from bench.training.global_rng import seed_global_rngs, temporarily_seeded
from bench.training.loop import Trial
from envs.task import Task

SMALL = {
    "num_envs": 4,
    "hidden": [16, 16],
    "rollout_steps": 6,
    "minibatches": 2,
    "epochs": 2,
    "horizon": 8,
    "cg_iterations": 3,
    "batch_size": 7,
    "learning_starts": 24,
    "train_every": 8,
    "target_every": 32,
    "buffer_size": 100,
    "waypoints": 3,
    "candidates": 2,
}
"""Hyperparameters with which any algorithm soon updates, and a replay buffer wraps."""
LENGTHS = (40, 320, 1280)
"""Steps of each parallel environment. The shortest run with a few updates is used."""
UPDATES = 3
EPISODES = 5


class Trace(NamedTuple):
    """A finished trial, and what happened in it."""

    trial: Trial
    steps: list[Step]
    updates: int

    def of_seed(self, row: int, start: int = 0) -> list[Tensor]:
        """Its actions from a step on, and its final weights."""
        return [t[row] for t in [*(s.action for s in self.steps[start:]), *_weights(self.trial)]]


class Contracts:
    """Each check tries one contract, and says what is wrong, if anything is."""

    def __init__(self, algorithm: Algorithm, config: AgentConfig, task: Task) -> None:
        self._algorithm, self._config, self._task = algorithm, config, task
        self._is_cohort = not trains_alone(algorithm.agent)
        self._seeds = (0, 1, 2) if self._is_cohort else (0,)

    def others(self) -> dict[str, Callable[[], str | None]]:
        """The contracts that apply to this kind of algorithm. They assume `reproducible`."""
        found = {
            "independent seeds": self.independent_seeds if self._is_cohort else None,
            "evaluation": self.evaluation,
            "resuming": self.resuming if self._plain.trial.can_resume else None,
            "saved policy": self.saved_policy,
            "devices": self.devices,
        }
        return {name: contract for name, contract in found.items() if contract is not None}

    def reproducible(self) -> str | None:
        if not self._agree(self._plain, self._run(self._trial())):
            return (
                "not reproducible: two runs of the same seed differ. Look for an RNG that is "
                "made without a seed, the time of day, or state kept in a class or a module"
            )
        if self._is_cohort and not self._agree(self._plain, self._run(self._trial(shared=1))):
            return (
                "not reproducible from its seed: it draws from a global RNG, which the whole "
                "cohort shares, so seeds influence each other too. Draw from `self.rng`"
            )
        return None

    def independent_seeds(self) -> str | None:
        plain, others = self._plain, self._run(self._trial(seeds=(7, 1, 9)))
        if not _same(plain.of_seed(1), others.of_seed(1)):
            return (
                "seeds influence each other: a seed learns differently beside other seeds. Look "
                "for a mean, a norm or a clip over the first axis, or weights that lack that axis"
            )
        with_nan = self._trial()
        for tensor in _weights(with_nan):
            tensor[1] = torch.nan
        try:
            is_contained = _same(plain.of_seed(0), self._run(with_nan).of_seed(0))
            how = "spreads to the others. Look for `clip_grad_norm_`, or a sum over the first axis"
        except (ValueError, RuntimeError, IndexError) as error:
            is_contained, how = False, f"stops them all with {one_line(error)[:80]}{place(error)}"
        return None if is_contained else f"seeds influence each other: NaN in one seed {how}"

    def evaluation(self) -> str | None:
        if self._agree(self._plain, self._run(self._trial(evaluations=7))):
            return None
        return (
            "evaluation changes training: it learns differently when it is evaluated more often. "
            "`policy` must not update a normaliser or a counter, "
            'or draw from the stream of training (use `self.rng.fork("policy")`)'
        )

    def resuming(self) -> str | None:
        plain = self._plain
        pause = len(plain.steps) * 2 // 3 + 1  # Within a rollout and an episode.
        with tempfile.TemporaryDirectory() as folder:
            checkpoint, first = Checkpoint(Path(folder, "checkpoint"), 0.0), self._trial()
            with closing(first), closing(first.run()) as steps:
                list(islice(steps, pause))
                checkpoint.save(first)
            try:
                checkpoint.restore(second := self._trial())
                rest = self._run(second)
            except Exception as error:
                cause = error.__cause__ or error
                return f"state missing after resume: {one_line(cause)[:200]}{place(cause)}"
        if all(_same(plain.of_seed(row, pause), rest.of_seed(row)) for row in self._rows):
            return None
        return f"state missing after resume: the run goes on differently. {_unsaved(first)}"

    def saved_policy(self) -> str | None:
        plain, file = self._plain, io.BytesIO()
        torch.save(plain.trial.agent.policy_state(), file)
        with closing(self._trial()) as blank:
            blank.agent.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
            if _same(*(_actions(trial, plain.steps) for trial in (plain.trial, blank))):
                return None
        return f"its saved policy acts differently once it is loaded. {_unsaved(plain.trial)}"

    def devices(self) -> str | None:
        budget = self._plain.trial.grid[-1]
        try:
            with DeviceWatch():
                self._run(self._trial(budget=budget))
        except WrongDeviceError as error:
            return (
                f"tensor on the wrong device: {error}{place(error)}, which would fail on a GPU. "
                "Pass `device=spec.device`, or call `.to(spec.device)`"
            )
        return None

    @cached_property
    def _plain(self) -> Trace:
        for length in LENGTHS:
            trial = self._trial(budget=length * self._config.num_envs)
            before = [tensor.clone() for tensor in _weights(trial)]
            trace = self._run(trial)
            has_moved = not trial.can_resume and not _same(before, _weights(trial))
            if trace.updates >= UPDATES or has_moved or not trial.agent.learns:
                break
        return trace

    @property
    def _rows(self) -> range:
        return range(len(self._seeds))

    def _trial(
        self, seeds: tuple[int, ...] = (), budget: int = 0, evaluations: int = 1, shared: int = 0
    ) -> Trial:
        budget, kind = budget or self._plain.trial.grid[-1], self._algorithm.agent
        seed_global_rngs(shared)
        return trial_class(kind)(
            kind, self._config, self._task, seeds or self._seeds, budget, evaluations, EPISODES
        )

    def _run(self, trial: Trial) -> Trace:
        seen: list[tuple[Step, bool]] = []
        with closing(trial):
            trial.finish(lambda step, metrics: seen.append((step, bool(metrics))))
        return Trace(trial, [step for step, _ in seen], sum(updated for _, updated in seen))

    def _agree(self, one: Trace, other: Trace) -> bool:
        return all(_same(one.of_seed(row), other.of_seed(row)) for row in self._rows)


def _weights(trial: Trial) -> list[Tensor]:
    """The policy's floating tensors that have a row for each seed."""
    tensors = tensors_in(trial.agent.policy_state())
    return [t for t in tensors if t.is_floating_point() and t.shape[:1] == (len(trial.seeds),)]


def _same(these: list[Tensor], those: list[Tensor]) -> bool:
    return len(these) == len(those) and all(
        np.array_equal(a.numpy(force=True), b.numpy(force=True), equal_nan=True)
        for a, b in zip(these, those, strict=True)
    )


@torch.no_grad()
def _actions(trial: Trial, steps: list[Step]) -> list[Tensor]:
    with temporarily_seeded(0), EvaluationMode(trial.agent) as policy:
        return [policy(step.obs) for step in steps]


def _unsaved(trial: Trial) -> str:
    agent: Any = getattr(trial.agent, "inner", trial.agent)
    kept = {*agent.state_dict(), *agent.not_state}
    names = [f"`{name}`" for name in vars(agent) if name not in kept]
    suspects = f"Not saved: {', '.join(names)}. " if names else ""
    return f"{suspects}Keep state in tensors, numbers, lists, dicts or objects with a `state_dict`"
