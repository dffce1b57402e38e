"""Algorithms written for one seed, against a plain loop and the harness's contracts."""

from functools import partial

import pytest
import torch
from torch import nn, optim

from algos.parts.lifting import global_rngs
from algos.parts.nest import map_nest
from algos.parts.streams import Streams
from algos.plain import OffPolicyConfig, OffPolicyModule
from bench.registry.algorithms import find_algorithm
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from bench.training.loop import Trial
from tests.algos.lifting.test_hooks import broken_contracts
from tests.helpers import ROOT

SEEDS, BUDGET, NORM = (1000, 1001, 1002), 96, 0.3
CONFIG = OffPolicyConfig(
    num_envs=4, batch_size=7, learning_starts=16, train_every=8, max_grad_norm=NORM
)


class Sign(optim.Optimizer):
    """Not elementwise: on stacked weights it would mix the seeds."""

    def __init__(self, parameters, lr, power):
        super().__init__(parameters, {"lr": lr})
        self.power = power

    @torch.no_grad()
    def step(self):
        for p in self.param_groups[0]["params"]:
            if p.grad is not None:
                p -= self.param_groups[0]["lr"] * p.grad / (p.grad.norm() ** self.power + 0.1)


class Scheduled(OffPolicyModule):
    """An annealed coefficient, a branch on the step count, and a sampled action."""

    config: OffPolicyConfig
    optimizer = partial(optim.Adam, lr=0.01)

    def __init__(self, config, spec):
        super().__init__(config, spec)
        self.first, self.late = nn.Linear(4, 2, bias=False), nn.Linear(4, 3, bias=False)
        self.coefficient = 1.0

    def optimizers(self):
        return {self.loss: self.optimizer(self.parameters())}

    def act(self, obs):
        return torch.distributions.Categorical(logits=self.first(obs)).sample()

    def greedy(self, obs):
        return self.first(obs).argmax(-1)

    def loss(self, batch, action=None):
        action = self.act(batch.obs) if action is None else action
        loss = self.coefficient * self.first(batch.obs).gather(1, action[:, None]).sin()
        if self.steps < 32 or self.steps > 56:
            loss = loss + self.progress * self.late(batch.next_obs).square().mean()
        return loss, {"action": action, "coefficient": self.coefficient}

    def after_update(self):
        self.coefficient *= 0.8


def trial_of(kind, config=CONFIG):
    return Trial(kind, config, find_task(TaskSpec(source="cartpole")).task, SEEDS, BUDGET)


OPTIMIZERS = {
    "adam": partial(optim.Adam, lr=0.01),
    "adamw": partial(optim.AdamW, lr=0.01, weight_decay=0.5),
    "sgd": partial(optim.SGD, lr=0.1, momentum=0.9),
    "adagrad": partial(optim.Adagrad, lr=0.1),
    "adafactor": partial(optim.Adafactor, lr=0.05),
    "own": partial(Sign, lr=0.1, power=2),
}


@pytest.mark.parametrize("is_batched", [True, False])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_it_trains_as_a_plain_loop_does(name, is_batched):
    kind = type(
        "Own", (Scheduled,), {"optimizer": staticmethod(OPTIMIZERS[name]), "batched": is_batched}
    )
    trial, updates = trial_of(kind), []
    agent, update = trial.agent, trial.agent.update

    def recorded(batch, progress):
        metrics = update(batch, progress)
        updates.append((agent.steps, batch, metrics["action"]))
        return metrics

    agent.update = recorded
    trial.finish()
    assert len(updates) == 11
    assert len({str(action[row]) for *_, action in updates for row in range(3)}) > 20
    assert (agent.module.note is None) == is_batched

    for row, seed in enumerate(global_rngs.draw_seeds(Streams(SEEDS))):
        global_rngs.seed_all(seed)
        plain = kind(CONFIG, agent.spec)
        (optimizer,) = plain.optimizers().values()
        rate = optimizer.param_groups[0]["lr"]
        for plain.steps, *given in updates:
            optimizer.param_groups[0]["lr"] = rate * (1 - plain.steps / BUDGET)
            optimizer.zero_grad()
            plain.loss(*map_nest(lambda x: x[row], given))[0].mean().backward()  # noqa: B023
            nn.utils.clip_grad_norm_(plain.parameters(), NORM)
            optimizer.step()
            plain.after_update()
        for ours, theirs in zip(agent.module.parameters(), plain.parameters(), strict=True):
            torch.testing.assert_close(ours[row].T, theirs)


@pytest.mark.parametrize(
    ("example", "task"),
    [
        ("dqn.py:PlainDQN", "cartpole"), ("ppo.py:PlainPPO", "cartpole"),
        ("sac.py:PlainSAC", "pendulum"), ("recurrent.py:PlainRecurrent", "cartpole"),
    ],
)  # fmt: skip
def test_an_example_is_batched_and_keeps_the_contracts(example, task, caplog):
    kind = find_algorithm(f"{ROOT}/examples/plain_{example}").agent
    assert broken_contracts(kind, task) == []
    assert "seed by seed" not in caplog.text


class Reading(Scheduled):
    optimizer = partial(optim.Adafactor, lr=0.05)

    def after_update(self):
        if self.steps > 60:
            self.coefficient = self.first.weight.sum().item()


@pytest.mark.parametrize("kind", [Scheduled, Reading])
def test_the_contracts_hold_across_a_change_of_path(kind):
    assert broken_contracts(kind, "cartpole") == []


def changes_then_reads(self):
    self.first.weight.mul_(0.5)
    self.first.weight.sum().item()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"optimizers": lambda self: optim.SGD(self.parameters())}, "must return a dict like"),
        ({"optimizers": lambda self: {self.loss: optim.SGD([torch.ones(1)])}}, "no `nn.Parameter`"),
        ({"loss": lambda self, batch: batch.reward}, "depends on the weights"),
        ({"loss": lambda self, batch: self.late(batch.obs).sum().backward()}, "not call `backw"),
        ({"loss": lambda self, batch: (self.late(batch.obs), batch.reward)}, "a dict of metrics"),
        ({"after_update": changes_then_reads}, "Set `batched = False`"),
        ({"memory_size": 4}, "only an `OnPolicyModule`"),
    ],
)
def test_a_mistake_is_named(members, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        trial_of(type("Own", (Scheduled,), members)).finish()
