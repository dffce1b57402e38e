"""Subclasses as users write them, whose `build_network` gives either kind of module."""

import pytest
import torch
from torch import nn

from algos import dqn
from algos.parts.layers import LayerNorm, Linear
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from bench.training.loop import Trial
from tests.helpers import same_bits


class FromOurLayers(dqn.DQN):
    def build_network(self):
        rng = self.rng
        return nn.Sequential(Linear(4, 8, rng, "relu"), LayerNorm(8, rng), Linear(8, 2, rng))


class Stacked(nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = nn.Parameter(weight)

    def forward(self, obs):
        return obs @ self.weight


class OwnWeights(dqn.DQN):
    def build_network(self):
        return Stacked(self.rng.normal((self.spec.seeds, 4, 2)).clone())


class OwnWeightsOfKnownSize(dqn.DQN):
    def __init__(self, config, spec, rng):
        self.count = spec.seeds
        super().__init__(config, spec, rng)

    def build_network(self):
        return Stacked(torch.randn(self.count, 4, 2))


class OneSeed(dqn.DQN):
    def build_network(self):
        return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))


def trained(kind, seeds):
    torch.manual_seed(0)
    config = dqn.Config(num_envs=4, batch_size=8, learning_starts=16, train_every=8)
    return (
        Trial(kind, config, find_task(TaskSpec(source="cartpole")).task, seeds, 64).finish().agent
    )


@pytest.mark.parametrize("seeds", [[0], [0, 1], [0, 1, 2, 3]])
@pytest.mark.parametrize("kind", [FromOurLayers, OwnWeights, OwnWeightsOfKnownSize])
def test_a_module_with_a_seed_axis_is_used_as_it_is(kind, seeds, monkeypatch):
    state = trained(kind, seeds).state_dict()
    monkeypatch.setattr(dqn, "from_hook", lambda agent, hook, **_: getattr(agent, hook)())
    assert same_bits(state, trained(kind, seeds).state_dict())


def test_a_module_for_one_seed_gets_weights_for_each():
    one, other = (next(trained(OneSeed, s).network.parameters()) for s in ([0, 1], [2, 1]))
    assert torch.equal(one[1], other[1])
    assert not torch.equal(one[0], other[0])
