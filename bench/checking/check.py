"""`bench.check`: the contracts and the probes, and in plain words what is likely wrong."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from algos.agent import AgentConfig
from bench.checking.contracts import SMALL, Contracts
from bench.checking.probe_tests import fitted, probe_envs, run_probes
from bench.errors import UsageError, one_line
from bench.planning.devices import one_thread
from bench.planning.variants import expand_variants
from bench.registry.algorithms import Algorithm
from bench.registry.loading import place
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from bench.training.global_rng import temporarily_seeded
from bench.training.torch_env import spec_of
from envs.catalog import built_in
from envs.probes import ProbeEnv
from envs.task import Task

TASKS = ("cartpole", "pendulum")
EPISODE_STEPS = 15

LIKELY = {
    "constant reward": "does not learn a value: look at the critic's loss, its optimiser, and "
    "whether it bootstraps past the end of an episode",
    "reward by observation": "its values ignore the observation, or are paired with another step's",
    "delayed reward": "discounts or bootstraps wrongly",
    "reward by action": "does not prefer the better action: look at the sign of the loss, and at "
    "whether the optimiser has the weights",
    "reward by observation and action": "its actions ignore the observation, or are paired with "
    "another step's",
    "time limit": "treats a time limit as the end of the task: bootstrap from `next_obs` unless "
    "the step `terminated`",
    "return distribution": "its values are not the mean of a random return",
    "memory": "does not remember the start of an episode",
}
"""What it means if a probe is the first to fail. Each needs what those before it test."""


class Outcome(NamedTuple):
    check: str
    problem: str | None
    is_skipped: bool = False

    def __str__(self) -> str:
        if self.is_skipped:
            return f"skip  {self.check}"
        return f"FAIL  {self.check}: {self.problem}" if self.problem else f"ok    {self.check}"


class Checkup(NamedTuple):
    algo: str
    outcomes: list[Outcome]

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(outcome.problem for outcome in self.outcomes if outcome.problem))


def check(algo: str | type, *, probes: bool = True, quiet: bool = False) -> Checkup:
    """Try an algorithm on the contracts and the probes. `algo` is written as for `run`.

    Hyperparameters with the usual names are made small, except those that a variant gives.
    """
    if algo == "*":
        raise UsageError("check takes one algorithm")
    (variant,) = expand_variants([algo], sweeps={})
    outcomes = []
    with temporarily_seeded(0), one_thread():
        for outcome in _outcomes(variant.algorithm, variant.overrides, probes):
            outcomes.append(outcome)
            if not quiet:
                print(outcome, flush=True)
    return Checkup(variant.label, outcomes)


def _outcomes(algorithm: Algorithm, variant: dict[str, Any], probes: bool) -> Iterator[Outcome]:
    config = fitted(algorithm, SMALL, variant)
    for task in _tasks(algorithm, config):
        contracts = Contracts(algorithm, config, task)
        yield (first := _tried(f"same seed, same run ({task.name})", contracts.reproducible))
        if first.problem:  # The other contracts compare runs bit for bit.
            return
        for name, contract in contracts.others().items():
            yield _tried(f"{name} ({task.name})", contract)
    forms = probe_envs(algorithm, **variant)
    if probes and not forms:
        yield Outcome("probes: none applies to it", None, is_skipped=True)
    for env in forms if probes else ():
        actions = "discrete" if env is ProbeEnv else "continuous"
        yield _tried(f"probes ({actions})", partial(_probe, algorithm, env, variant))


def _tasks(algorithm: Algorithm, config: AgentConfig) -> list[Task]:
    """A discrete and a continuous task, as far as it fits them. Or else any that it fits."""

    def misfit(name: str) -> str | None:
        return algorithm.misfit(spec_of(built_in()[name]()), config)

    def fitting(names: Iterable[str]) -> Iterator[str]:
        return (name for name in names if misfit(name) is None)

    names = list(fitting(TASKS)) or list(fitting(built_in()))[:1]
    if not names:
        reason = misfit(TASKS[0])
        raise UsageError(f"{algorithm.name} fits no built-in task to be checked on: it {reason}")
    return [find_task(TaskSpec(source=n, max_episode_steps=EPISODE_STEPS)).task for n in names]


def _probe(algorithm: Algorithm, env: type[ProbeEnv], variant: dict[str, Any]) -> str | None:
    for probe, problem in run_probes(algorithm, env, **variant):
        if problem:
            return f"{LIKELY[probe]}. On the probe {probe!r} {problem}"
    return None


def _tried(name: str, attempt: Callable[[], str | None]) -> Outcome:
    try:
        return Outcome(name, attempt())
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        return Outcome(name, f"it raises {one_line(error)}{place(error)}")
