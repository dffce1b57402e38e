"""A record moves with what code does, and with nothing else."""

from functools import cache

import pytest

from algos.core import policy_losses, returns
from algos.core.value_losses import squared_loss
from algos.parts import kernels
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.records.short_runs import algorithm_summary, task_summary
from bench.registry.algorithms import find_algorithm
from bench.registry.tasks import find_task
from bench.store.records import AlgorithmRecord, TaskRecord, agree
from bench.suites.model import TaskSpec
from envs.control.cartpole import CartPole
from envs.control.mountaincar import MountainCar
from tests.envs.adapter.toys import counter, task_of


@cache
def job_of(algo, env):
    return make_plan(Request(algos=[algo], envs=[env])).jobs[0]


def record(algo, env="cartpole"):
    job = job_of(algo, env)
    values = algorithm_summary(find_algorithm(algo), find_task(job.task).task, job.run_key)
    return AlgorithmRecord(values=values)


def unclipped(log_ratio, advantage, clip):
    return policy_losses.clipped_surrogate_loss(log_ratio, advantage, 1e9)


def no_bootstrap_at_time_limits(*values, terminated, ended, **rest):
    return returns.gae(*values, terminated=ended, ended=ended, **rest)


@pytest.mark.parametrize(
    ("algo", "env", "target", "replacement"),
    [
        ("ppo", "cartpole", "algos.ppo.clipped_surrogate_loss", unclipped),
        ("ppo", "lava", "algos.ppo.clipped_surrogate_loss", unclipped),
        ("ppo", "cartpole", "algos.ppo.standardize", lambda advantage: advantage),
        ("ppo", "acrobot", "algos.parts.on_policy.gae", no_bootstrap_at_time_limits),
        ("ppo", "cartpole", "algos.ppo.squared_loss", lambda *pair: 2 * squared_loss(*pair)),
        ("dqn", "cartpole", "algos.parts.weights.Target.update", lambda *_: None),
        ("dqn", "fourrooms", "algos.parts.weights.Target.update", lambda *_: None),
        ("dqn", "cartpole", "algos.parts.exploration.EpsilonConfig.epsilon", lambda *_: 0.5),
        ("sac", "pendulum", "algos.parts.weights.Target.update", lambda *_: None),
    ],
)  # fmt: skip
def test_a_planted_bug_changes_an_algorithms_record(monkeypatch, algo, env, target, replacement):
    before = record(algo, env)
    assert record(algo, env) == before
    monkeypatch.setattr(target, replacement)
    assert not agree(record(algo, env), before)


@pytest.mark.parametrize("algo", ["ppo", "ppo-rnn", "dqn"])
def test_other_rounding_changes_no_record(monkeypatch, algo):
    before = record(algo)
    monkeypatch.setattr(kernels, "handles", lambda tensor: False)
    assert agree(record(algo), before)


def task_record(task):
    return TaskRecord(values=task_summary(task, 200))


@pytest.mark.parametrize(("factor", "agrees"), [(1 + 1e-7, True), (1.001, False)])
@pytest.mark.parametrize("part", ["reward", "next_obs"])
def test_a_tasks_record_follows_its_rewards_and_observations(monkeypatch, part, factor, agrees):
    task = find_task(TaskSpec(source="cartpole")).task
    before = task_record(task)

    def step(env, actions, step=CartPole.step):
        outcome = step(env, actions)
        return outcome._replace(**{part: getattr(outcome, part) * factor})

    monkeypatch.setattr(CartPole, "step", step)
    assert agree(task_record(task), before) == agrees


def test_a_wrapper_for_training_alone_is_part_of_the_record():
    def wrapped(most):
        clip = {"source": "ClipReward", "kwargs": {"max_reward": most}}
        return task_record(find_task(TaskSpec(source="CartPole-v1", wrappers=[clip])).task)

    assert wrapped(0.5).difference(wrapped(0.25)).endswith("rewards in training")


def test_a_task_that_ignores_its_seed_has_no_values():
    draws = iter(range(10**6))
    assert task_summary(task_of(counter(observe=lambda env: [next(draws)])), 200) is None
    assert task_summary(task_of(counter()), 200) is not None


def test_a_goal_that_random_actions_rarely_reach_is_part_of_the_record(monkeypatch):
    task = find_task(TaskSpec(source="mountaincar")).task
    before = task_record(task)

    def step(env, actions, step=MountainCar.step):
        outcome = step(env, actions)
        return outcome._replace(reward=outcome.reward + 100 * outcome.terminated)

    monkeypatch.setattr(MountainCar, "step", step)
    assert task_record(task).difference(before).endswith("rewards at rare episode ends")
