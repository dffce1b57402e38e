"""Agents whose hooks return ordinary modules."""

import pytest
import torch
from torch import nn

from algos import c51, dqn, npg, ppo, sac, td3
from algos.agent import Spec, Streams
from algos.parts.layers import MLP
from algos.parts.lifting import Lifted, lift
from algos.parts.spec import Actions, Feature
from bench.checking.contracts import SMALL, Contracts
from bench.checking.probe_tests import fitted
from bench.registry.algorithms import Algorithm
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from bench.training.loop import Trial


def network(inputs, outputs, *middle):
    return nn.Sequential(nn.Linear(inputs, 8), *middle, nn.ReLU(), nn.Linear(8, outputs))


class Noisy(nn.Module):
    def forward(self, x):
        return x + 0.1 * torch.randn_like(x)


class Branching(nn.Module):
    def forward(self, x):
        return x if x.mean() > 0 else nn.functional.dropout(x, 0.1, self.training)


class OwnDQN(dqn.DQN):
    def build_network(self):
        return network(4, 2, nn.BatchNorm1d(8), nn.Dropout(0.1), Noisy())


class BranchingDQN(dqn.DQN):
    def build_network(self):
        return network(4, 2, nn.BatchNorm1d(8), Branching())


class OwnC51(c51.C51):
    def build_network(self):
        return nn.Sequential(network(4, 2 * self.config.atoms), nn.Unflatten(1, (2, -1)))


class OwnHeads:
    def build_policy_network(self, inputs, outputs):
        return network(inputs, outputs, nn.LayerNorm(8))

    def build_value_network(self, inputs):
        return network(inputs, 1)


class OwnNPG(OwnHeads, npg.NPG):
    config: npg.Config


class OwnPPO(OwnHeads, ppo.PPO):
    config: ppo.Config

    def build_encoder(self):
        channels = self.spec.obs.shape[0]
        return nn.Sequential(nn.Conv2d(channels, 2, 3, stride=3), nn.ReLU(), nn.Flatten())


class Q(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = network(4, 1, nn.Dropout(0.1), nn.LayerNorm(8))

    def forward(self, obs, action):
        return self.layers(torch.cat([obs, action], 1))


class OwnActorAndCritics:
    def build_actor(self, outputs):
        return network(3, outputs)

    def build_q_network(self):
        return Q()


class OwnSAC(OwnActorAndCritics, sac.SAC):
    config: sac.Config


class OwnTD3(OwnActorAndCritics, td3.TD3):
    config: td3.Config


def broken_contracts(kind, source, **settings):
    algorithm = Algorithm(kind.__name__, "", kind)
    task = find_task(TaskSpec(source=source, max_episode_steps=15)).task
    contracts = Contracts(algorithm, fitted(algorithm, SMALL, settings), task)
    problems = [contracts.reproducible(), *(check() for check in contracts.others().values())]
    return [problem for problem in problems if problem]


@pytest.mark.parametrize(
    ("kind", "task"),
    [
        (OwnDQN, "cartpole"), (BranchingDQN, "cartpole"), (OwnC51, "cartpole"),
        (OwnPPO, "catch"), (OwnNPG, "cartpole"), (OwnSAC, "pendulum"), (OwnTD3, "pendulum"),
    ],
)  # fmt: skip
@pytest.mark.drill
def test_the_contracts_hold(kind, task):
    assert broken_contracts(kind, task) == []


def test_the_result_says_what_ran_seed_by_seed_and_where():
    task = find_task(TaskSpec(source="cartpole")).task
    slow, fast = (Trial(k, dqn.Config(), task, [1000], 32).finish() for k in (BranchingDQN, OwnDQN))
    (note,) = slow.notes
    assert "Sequential runs seed by seed" in note
    assert "test_hooks.py, line" in note
    assert fast.notes == []


def agent_with(build, seeds=2, obs=Feature((4,))):  # noqa: B008
    kind = type("Own", (dqn.DQN,), {"build_network": build})
    spec = Spec(obs, Actions((2,)), seeds=seeds, budget=100)
    return kind(dqn.Config(), spec, Streams(range(1000, 1000 + seeds)))


def keeping(agent, module):
    module.agent = agent
    return module


class Matrix(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape))

    def forward(self, x):
        return x @ self.weight.mT


@pytest.mark.parametrize(
    ("build", "seeds", "is_lifted"),
    [
        (lambda self: nn.Linear(4, 2), 2, True),
        (lambda self: type("Own", (nn.Linear,), {"__module__": __name__})(4, 2), 2, True),
        (lambda self: network(4, 2), 1, True),
        (lambda self: Matrix(2, 4), 3, True),
        (lambda self: lift(lambda: Matrix(2, 4), self.rng), 2, True),
        (lambda self: Matrix(self.spec.seeds, 2, 4), 1, False),
        (lambda self: Matrix(len(self.rng), 2, 4), 2, False),
        (lambda self: Matrix(3, 2, 4), 3, False),
        (lambda self: MLP(4, [], 2, self.rng), 2, False),
    ],
)
def test_the_two_kinds_are_told_apart(build, seeds, is_lifted):
    agent = agent_with(build, seeds)
    assert any(isinstance(m, Lifted) for m in agent.network.modules()) == is_lifted
    q = agent.network(torch.ones(seeds, 5, 4))
    assert q.shape == (seeds, 5, 2)
    assert len(q[:, 0, 0].unique()) == seeds


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda self: Matrix(2, 4), "may be for one seed or for all"),
        (
            lambda self: nn.Sequential(MLP(4, [], 8, self.rng), nn.Linear(8, 2)),
            "mixes .*`1.weight`",
        ),
        (lambda self: network(4, 3), r"must give \[5, 2\]: got \[5, 3\]"),
        (lambda self: keeping(self, network(4, 2)), "keeps the agent"),
        (lambda self: None, "must return an nn.Module"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        agent_with(build).network(torch.ones(2, 5, 4))


def test_a_module_gets_one_batch_axis_and_images_in_the_unit_interval():
    class Brightest(nn.Linear):
        def forward(self, obs):
            assert obs["image"].shape == (15, 1, 6, 7)
            return torch.stack([obs["image"].amax((1, 2, 3)), obs["vector"].sum(1)], dim=1)

    features = {"image": Feature((1, 6, 7), torch.uint8, 1 / 255), "vector": Feature((4,))}
    agent = agent_with(lambda self: Brightest(4, 3), obs=features)
    image = torch.full((2, 5, 3, 1, 6, 7), 51, dtype=torch.uint8)
    q = agent.network({"image": image, "vector": torch.ones(2, 5, 3, 4)})
    torch.testing.assert_close(q, torch.tensor([0.2, 4.0]).expand(2, 5, 3, 2))
