"""Times ordinary PyTorch against the built-in agents, and against itself in a loop for one seed.

python -m benchmarks.plain [W1 W2 residual GRU] [--rounds 3] [--seeds 10]
"""

import argparse
import time
from dataclasses import fields
from statistics import mean, median
from typing import Any, NamedTuple

import torch
from torch import nn

from algos import dqn, ppo
from algos.agent import Agent
from algos.parts.nest import map_nest
from algos.plain import PlainModule
from bench.registry.algorithms import Algorithm
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from bench.training.loop import Trial, prepare_process
from benchmarks.workloads import EVAL_EPISODES, WORKLOADS, Measurement, Workload
from examples.plain_dqn import PlainDQN
from examples.plain_ppo import PlainPPO
from examples.plain_recurrent import PlainRecurrent

FIRST_SEED = 1000


class HookedDQN(dqn.DQN):
    def build_network(self) -> nn.Module:
        return PlainDQN.q_network(self, 4, 2)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        layers = nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        self.block = nn.Sequential(nn.LayerNorm(width), *layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.block(x)


class ResidualDQN(PlainDQN):
    def q_network(self, inputs: int, actions: int) -> nn.Module:
        return nn.Sequential(nn.Linear(inputs, 64), Residual(64), nn.Linear(64, actions))


class Direct:
    """Stands in for a lifted module in a cohort of one, and calls the user's own directly."""

    reason = None

    def __init__(self, module: PlainModule) -> None:
        vars(self)["module"] = module

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.module, name, value)

    def call(self, method: str, *args: Any) -> Any:
        result = getattr(self.module, method)(*map_nest(lambda x: x[0], args))
        return map_nest(lambda x: x[None], result)


class Stock(NamedTuple):
    """Stands in for a cohort's optimiser: the usual four lines."""

    optimizer: torch.optim.Optimizer
    max_grad_norm: float

    def minimize(self, loss: torch.Tensor, scale: float) -> None:
        self.optimizer.zero_grad()
        loss.mean().backward()
        nn.utils.clip_grad_norm_(self.optimizer.param_groups[0]["params"], self.max_grad_norm)
        self.optimizer.step()


def in_a_loop(kind: type[PlainModule]) -> type[PlainModule]:
    """The same code for one seed, with no lifting. It keeps Cohort's buffers and environments."""

    class Looped(kind):
        @classmethod
        def for_cohort(cls, config: Any, spec: Any, rng: Any) -> Agent:
            torch.manual_seed(rng.seeds[0])
            agent, module = kind.for_cohort(config, spec, rng), kind(config, spec)
            agent.module = Direct(module)
            agent.optimizers = {
                loss.__name__: Stock(optimizer, config.max_grad_norm)
                for loss, optimizer in module.optimizers().items()
            }
            agent.policy_state = module.state_dict
            return agent

    return Looped


W1, W2 = WORKLOADS["W1"], WORKLOADS["W2"]
GRU = Workload("", "cartpole", "", 40 * 256, 4 * 256, {"anneal_lr": False})
TABLE = {
    "W1": (W1, {"built-in": ppo.PPO, "plain module": PlainPPO}),
    "W2": (W2, {"built-in": dqn.DQN, "hook": HookedDQN, "plain module": PlainDQN}),
    "residual": (W2, {"loop": in_a_loop(ResidualDQN), "plain module": ResidualDQN}),
    "GRU": (GRU, {"loop": in_a_loop(PlainRecurrent), "plain module": PlainRecurrent}),
}
"""The first of each is what the others are compared with."""


def measure(kind: type, workload: Workload, seeds: range) -> Measurement:
    algorithm = Algorithm(kind.__name__, "", kind)
    known = {field.name for field in fields(algorithm.config_class)}
    config = algorithm.configure({k: v for k, v in workload.settings.items() if k in known})
    task = find_task(TaskSpec(source=workload.env)).task
    trial = Trial(kind, config, task, seeds, workload.steps, 1, EVAL_EPISODES)
    for _ in trial.run():
        if trial.steps <= workload.warm_up:
            started = time.process_time()
        ended = time.process_time()
    pace = len(seeds) * (workload.steps - workload.warm_up) / (ended - started)
    return Measurement(pace, mean(trial.scores[-1]))


def compare(name: str, rounds: int, count: int) -> None:
    """A cohort trains the same seeds in each round. A loop trains its share of them, in turn."""
    workload, kinds = TABLE[name]
    seeds, table = range(FIRST_SEED, FIRST_SEED + count), {label: [] for label in kinds}
    for turn in range(rounds):
        for label, kind in kinds.items():
            cohorts = [range(s, s + 1) for s in seeds[turn::rounds]] if label == "loop" else [seeds]
            table[label].append([measure(kind, workload, cohort) for cohort in cohorts])
    paces = {
        label: [mean(each.steps_per_second for each in turn) for turn in turns]
        for label, turns in table.items()
    }
    first, *_ = paces.values()
    for label, own in paces.items():
        score = mean(each.score for turn in table[label] for each in turn)
        ratios = [ours / theirs for ours, theirs in zip(own, first, strict=True)]
        print(
            f"{name:9}{label:14}{median(own):9,.0f} steps/s   score {score:6.1f}   "
            f"{median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TABLE))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=10, help="the size of the cohort")
    options = parser.parse_args()
    if options.names and not set(options.names) <= set(TABLE):
        parser.error(f"the workloads are {', '.join(TABLE)}")
    prepare_process()
    for name in options.names:
        compare(name, min(options.rounds, options.seeds), options.seeds)


if __name__ == "__main__":
    main()
