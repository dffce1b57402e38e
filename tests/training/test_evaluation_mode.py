"""Networks are in evaluation mode while a policy acts, and in their own mode afterwards."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from algos.agent import Agent, AgentConfig, SingleAgent, Trainer
from bench.playback.policy import TrainedPolicy
from bench.training.external_trainer import trial_class
from tests.envs.adapter.toys import Counter, counter, task_of

PAYS_ITS_ACTION = task_of(counter(pay=lambda env, action: float(action)))


class Network(nn.Module):
    """Chooses 1 in evaluation mode, and 0 in training mode."""

    def __init__(self):
        super().__init__()
        self.dropout, self.frozen = nn.Dropout(1.0), nn.Identity().eval()
        self.norm = nn.BatchNorm1d(1)

    def forward(self, obs):
        obs = torch.as_tensor(obs)
        self.norm(obs.reshape(-1, 1))
        return self.dropout(torch.ones(obs.shape[:-1])).long()

    def train(self, batch):
        raise AssertionError("this is an update, and no switch of modes")


class Idle:
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.parts = SimpleNamespace(networks={"actor": [Network()]})

    @property
    def network(self):
        return self.parts.networks["actor"][0]

    def act(self, obs):
        return torch.full(obs.shape[:-1], int(self.network.dropout.training))

    def observe(self, step):
        pass

    def learn(self):
        pass

    def policy(self):
        return self.network


class Cohort(Idle, Agent):
    pass


class Single(Idle, SingleAgent):
    pass


class Copying(Single):
    def policy(self):
        return deepcopy(self.network)


class Building(Single):
    def policy(self):
        network = Network()
        return lambda obs: network(obs)


class Outside(Idle, Trainer):
    vectorized = True

    def policy(self):
        return lambda obs: self.network(obs).numpy()

    def train(self):
        obs, _ = self.env.reset()
        while True:
            self.env.step(self.act(obs).numpy())


class KeepsDropout(Single):
    def policy(self):
        self.network.dropout.train()
        return self.network


@pytest.mark.parametrize(
    ("kind", "action"),
    [(Cohort, 1), (Single, 1), (Copying, 1), (Building, 1), (Outside, 1), (KeepsDropout, 0)],
)
def test_evaluation_and_a_kept_policy_use_evaluation_mode_and_training_does_not(kind, action):
    trial = trial_class(kind)(kind, AgentConfig(num_envs=2), PAYS_ITS_ACTION, [0], 12, 2).finish()
    assert trial.scores == [[3 * action]] * 3
    assert trial.points[-1]["train_return"] == [3]

    policy = TrainedPolicy(trial.agent, Counter.observation_space, Counter.action_space)
    assert policy(np.ones(1)) == action
    policy.reset()
    assert policy(np.ones(1)) == action

    network = getattr(trial.agent, "inner", trial.agent).network
    assert (network.training, network.norm.training, network.frozen.training) == (True, True, False)
    assert network.norm.num_batches_tracked == 0


@pytest.mark.parametrize("base", [Cohort, Single, Outside])
def test_any_kind_of_agent_can_add_a_note_to_its_result(base):
    kind = type("Noting", (base,), {"result_notes": lambda agent: ["It was idle."]})
    trial = trial_class(kind)(kind, AgentConfig(num_envs=2), PAYS_ITS_ACTION, [0], 4).finish()
    assert trial.notes == ["It was idle."]
