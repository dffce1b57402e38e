"""One seed's policy, out of the file of a cohort with lifted modules."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn

from algos import dqn
from algos.parts.streams import Streams
from algos.plain import OffPolicyConfig, OffPolicyModule
from bench.playback.policy import restored
from bench.registry.algorithms import Algorithm
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from bench.training.evaluation_mode import in_evaluation_mode
from bench.training.loop import Trial
from bench.training.policy_file import policy_bytes, read_policy_file
from tests.algos.lifting.test_hooks import BranchingDQN, OwnDQN

SEEDS = [1000, 1001, 1002]
SETTINGS = {"num_envs": 4, "batch_size": 6, "learning_starts": 16, "train_every": 8}


class NoisyLinear(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.sigma = nn.Parameter(torch.full((outputs, inputs), 0.1))
        self.register_buffer("noise", torch.randn(outputs, inputs))

    def forward(self, x):
        return nn.functional.linear(x, self.weight + self.sigma * self.noise, self.bias)


class Noisy(OffPolicyModule):
    config: OffPolicyConfig

    def __init__(self, config, spec):
        super().__init__(config, spec)
        # As wide as the cohort, so that a buffer's own axis could be taken for the seeds.
        self.q = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), NoisyLinear(3, 2))

    def optimizers(self):
        return {self.loss: torch.optim.Adam(self.parameters())}

    def greedy(self, obs):
        return self.q(obs).argmax(-1)

    def act(self, obs):
        self.q[2].noise.normal_()
        return self.greedy(obs)

    def value(self, obs):
        return self.q(obs).amax(-1)

    def loss(self, batch):
        return (self.value(batch.obs) - batch.reward).square()


class NoisySeedBySeed(Noisy):
    batched = False


@pytest.mark.parametrize("kind", [OwnDQN, BranchingDQN, Noisy, NoisySeedBySeed])
def test_a_loaded_seed_has_its_own_weights_and_buffers(kind, tmp_path):
    config = (dqn.Config if issubclass(kind, dqn.DQN) else OffPolicyConfig)(**SETTINGS)
    task = find_task(TaskSpec(source="cartpole", max_episode_steps=15)).task
    trial, path = (
        Trial(kind, config, task, SEEDS, 48, eval_episodes=1).finish(),
        tmp_path / "policy",
    )
    path.write_bytes(policy_bytes(trial))
    result = SimpleNamespace(seeds=SEEDS, settings=SETTINGS, env="cartpole")
    run = SimpleNamespace(result=result, seed=SEEDS[2], row=2)
    policy = restored(Algorithm(kind.__name__, "", kind), run, read_policy_file(path))
    assert policy(policy.observation_space.sample()) in (0, 1)

    obs, values = torch.linspace(-1, 1, 20).view(1, 5, 4), []
    for agent in (trial.agent, policy.agent):
        with in_evaluation_mode(agent) as modules:
            for module in modules:  # `OwnDQN` adds noise in evaluation too.
                if hasattr(module, "builds"):
                    module.rng = Streams(module.rng.seeds)
            values.append(agent.value(obs.expand(agent.spec.seeds, -1, -1))[-1])
    torch.testing.assert_close(*values)
