import pytest
import torch

from algos.ppo import PPO
from bench.checking.probe_tests import probe_envs, run_probes, train_on
from bench.registry.algorithms import Algorithm, find_algorithm
from envs.probes import LOTTERY, PROBES, ProbeEnv
from tests.helpers import cohort_agents, drill_unless_classic

OPTIONS = [
    ("a2c", {"recurrence": "lstm", "one_step_advantage": True}),
    ("dqn", {"double": True, "dueling": True, "prioritized": True, "n_step": 2, "stickiness": 1}),
]
CASES = [
    pytest.param(
        name,
        env,
        settings,
        id=f"{name}-{env.__name__}{'-options' * bool(settings)}",
        marks=drill_unless_classic(name),
    )
    for name, settings in [(name, {}) for name in cohort_agents()] + OPTIONS
    for env in probe_envs(find_algorithm(name))
]


@pytest.mark.parametrize(("name", "env", "settings"), CASES)
def test_every_learner_finds_the_known_values_and_actions(name, env, settings):
    findings = run_probes(find_algorithm(name), env, **settings)
    assert len(findings) >= (2 if name == "bc" else 3)
    assert [finding for finding in findings if finding.problem] == []


def test_the_probes_catch_a_learner_that_ends_the_task_at_a_time_limit():
    class Shortsighted(PPO):
        def observe(self, step):
            super().observe(step._replace(terminated=step.terminated | step.truncated))

    findings = run_probes(Algorithm("broken", "broken", Shortsighted), ProbeEnv)
    assert [finding.probe for finding in findings if finding.problem] == ["time limit"]


def test_the_probes_catch_a_learner_that_claims_a_memory_it_lacks():
    class Forgetful(PPO):
        perception = "history"

    findings = run_probes(Algorithm("broken", "broken", Forgetful), ProbeEnv)
    assert [finding.probe for finding in findings if finding.problem] == ["memory"]


def trained_on_the_lottery(name, **settings):
    lottery = [probe for probe in PROBES if probe.name == "return distribution"]
    return train_on(find_algorithm(name), ProbeEnv, lottery, **settings).agent


CUE = torch.eye(3)[0].repeat(3, 1, 1)
QUANTILES = torch.tensor([-0.5, 0, 0, 1]).expand(3, 1, 2, 4)
"""Of the lottery, at ⅛, ⅜, ⅝ and ⅞. It is lopsided, so that learning 1 − τ fails too."""


def test_qrdqn_recovers_the_quantiles():
    agent = trained_on_the_lottery("qrdqn", quantiles=4, huber_delta=0.01, epsilon_end=1.0)
    torch.testing.assert_close(agent.network(CUE), QUANTILES, atol=0.05, rtol=0)


def test_iqn_recovers_the_quantile_function():
    agent = trained_on_the_lottery("iqn", huber_delta=0.01, epsilon_end=1.0)
    levels = torch.tensor([1, 3, 5, 7]).repeat(3, 1, 1) / 8
    torch.testing.assert_close(agent.network(CUE, levels), QUANTILES, atol=0.1, rtol=0)


def test_c51_recovers_the_probabilities():
    agent = trained_on_the_lottery("c51", atoms=11, epsilon_end=1.0)
    expected = torch.tensor([LOTTERY.get(atom, 0.0) for atom in agent.support.tolist()])
    probabilities = agent.network(CUE).softmax(-1)
    torch.testing.assert_close(probabilities, expected.expand(3, 1, 2, 11), atol=0.05, rtol=0)
