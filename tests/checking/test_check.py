"""`check` on agents that are broken on purpose."""

import numpy as np
import pytest
import torch

import bench
from algos.ppo import PPO
from bench.checking import check as check_module
from bench.cli.app import main
from bench.registry.algorithms import algorithm_names
from examples.outside_trainer import TabularQ
from examples.single_seed_agent import OnlineQ


@pytest.fixture
def discrete_only(monkeypatch):
    monkeypatch.setattr(check_module, "TASKS", ("cartpole",))
    monkeypatch.setattr(check_module, "probe_envs", lambda algorithm: [check_module.ProbeEnv])


class Shortsighted(PPO):
    def observe(self, step):
        super().observe(step._replace(terminated=step.terminated | step.truncated))


class Contrary(PPO):
    def update(self, batch):
        return super().update(batch._replace(advantage=-batch.advantage))


class PoolsAdvantages(PPO):
    def update(self, batch):
        return super().update(batch._replace(advantage=batch.advantage * batch.value.std(0)))


class ClipsAllSeedsAtOnce(PPO):
    def update(self, batch):
        scale = (1e9 / batch.advantage.norm()).clamp(max=1)  # Always 1, until there is a NaN.
        return super().update(batch._replace(advantage=batch.advantage * scale))


class UsesGlobalGenerator(PPO):
    def observe(self, step):
        super().observe(step._replace(reward=step.reward + torch.rand_like(step.reward)))


class Unseeded(OnlineQ):
    def observe(self, step):
        super().observe(step._replace(reward=step.reward + np.random.default_rng().random()))


class Tally:
    count = 0


class HidesState(OnlineQ):
    def __init__(self, config, spec):
        super().__init__(config, spec)
        self.tally = Tally()

    def observe(self, step):
        self.tally.count += 1
        super().observe(step._replace(reward=step.reward / self.tally.count))


class NormalisesInEvaluation(PPO):
    def policy(self):
        choose = super().policy()
        return lambda obs: self.normalize.update(obs) or choose(obs)


class ForgetsTheDevice(PPO):
    def observe(self, step):
        super().observe(step._replace(reward=step.reward + torch.zeros(step.reward.shape)))


class LeavesItsNetworkBehind(OnlineQ):
    def __init__(self, config, spec):
        super().__init__(config, spec)
        self.q.insert(0, torch.nn.Linear(4, 4))


class DropsItsTable(TabularQ):
    not_policy = ("table",)

    def train(self):
        self.table[:, 1], self.progress = 1e6, np.ones(1)
        super().train()


class Crashes(OnlineQ):
    def learn(self):
        return 1 / 0


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Shortsighted, "treats a time limit as the end of the task"),
        (Contrary, "does not prefer the better action"),
        (PoolsAdvantages, "seeds influence each other: a seed learns differently"),
        (ClipsAllSeedsAtOnce, "seeds influence each other: NaN in one seed"),
        (UsesGlobalGenerator, "not reproducible from its seed"),
        (Unseeded, "not reproducible: two runs"),
        (HidesState, "state missing after resume: the run goes on differently. Not saved: `tally`"),
        (NormalisesInEvaluation, "evaluation changes training"),
        (ForgetsTheDevice, "tensor on the wrong device: `add`"),
        (LeavesItsNetworkBehind, "tensor on the wrong device: `linear`"),
        (DropsItsTable, "its saved policy acts differently"),
        (Crashes, "it raises ZeroDivisionError: division by zero (test_check.py, line"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_broken_agent_gets_its_own_message_and_no_other(agent, message, discrete_only):
    needs_probes = agent in (Shortsighted, Contrary)
    (problem,) = bench.check(agent, probes=needs_probes, quiet=True).problems
    assert problem.startswith(message)


@pytest.mark.parametrize("agent", [OnlineQ, TabularQ, "examples/cohort_agent.py"])
def test_the_examples_keep_the_contracts(agent, discrete_only):
    found = bench.check(agent, probes=False, quiet=True)
    assert len(found.outcomes) >= 4 and not found.problems


def test_a_finding_is_exit_status_1(capsys):
    assert main(["check", f"{__file__}:Crashes"]) == 1
    assert "1 problem found" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("algo", [*algorithm_names(), OnlineQ, TabularQ])
def test_every_algorithm_of_ours_passes(algo):
    assert bench.check(algo, quiet=True).problems == []
