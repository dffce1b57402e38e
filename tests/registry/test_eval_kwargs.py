"""`eval_kwargs` and `capability`, from a suite file to the report."""

import pandas as pd
import pytest

import bench
from bench.errors import UsageError
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.registry.tasks import find_task
from bench.store.folder import read_folder
from bench.suites.model import TaskSpec

WALK = """
import gymnasium as gym
import numpy as np

class Walk(gym.Env):
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=3, pay=1.0, senses=1):
        self.length, self.pay, self.senses = length, pay, senses
        self.observation_space = gym.spaces.Box(0, length, (senses,))

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(self.senses, np.float32), {}

    def step(self, action):
        self.count += 1
        obs = np.full(self.senses, self.count, np.float32)
        return obs, self.pay, self.count == self.length, False, {}
"""
SUITE = """
algos = ["ppo"]
steps = 64
seeds = 2
evaluations = 2
eval_episodes = 2

[env.walk]
source = "walk.py:Walk"
max_episode_steps = 20
kwargs = {{ length = 3, pay = 2.0 }}
eval_kwargs = {{ {} }}
capability = "{}"
"""


@pytest.fixture
def suite(tmp_path):
    def write(eval_kwargs="length = 5", capability="stamina"):
        (tmp_path / "walk.py").write_text(WALK)
        (path := tmp_path / "walks.toml").write_text(SUITE.format(eval_kwargs, capability))
        return path

    return write


def protocol(suite):
    return make_plan(Request(suite=suite)).jobs[0].run_key.protocol


def test_the_score_is_under_eval_kwargs_and_the_report_shows_both(suite, tmp_path):
    bench.run(suite=suite(), out=tmp_path / "out", report=False, quiet=True)
    (result,) = read_folder(tmp_path / "out").values()
    assert result.scores == [[10.0] * 3] * 2 and result.scale.random == 10
    assert result.metrics["train_score"] == [[6.0] * 3] * 2
    assert result.metrics["train_return"][0][-1] == 6

    bench.report(tmp_path / "out", out=tmp_path / "report")
    (row,) = pd.read_csv(tmp_path / "report/tables/generalization.csv").itertuples()
    assert (row.env, row.algo, row.train, row.test, row.gap) == ("walk", "ppo", 6, 10, -4)


@pytest.mark.drill
def test_eval_kwargs_are_part_of_the_protocol_and_the_capability_is_not(suite):
    first = protocol(suite())
    assert protocol(suite(capability="other")) == first
    assert len({first.id, protocol(suite("length = 6")).id, protocol(suite("")).id}) == 3
    assert "eval_kwargs" not in protocol(suite("")).task


def test_a_renamed_capability_reaches_stored_results_without_training(suite, tmp_path, workers):
    for capability in ("stamina", "endurance"):
        bench.run(suite=suite(capability=capability), out=tmp_path / "o", report=False, quiet=True)
    (result,) = read_folder(tmp_path / "o").values()
    assert result.capability == "endurance" and len(workers.trained) == 1


@pytest.mark.parametrize(
    ("eval_kwargs", "message"),
    [("senses = 2", "`eval_kwargs` must leave them"), ("lenght = 2", "lenght")],
)
def test_arguments_that_cannot_work_are_refused_before_training(suite, eval_kwargs, message):
    with pytest.raises(UsageError, match=message):
        protocol(suite(eval_kwargs))


def test_a_built_in_takes_its_reference_from_eval_kwargs():
    def reference(**spec):
        return find_task(TaskSpec(source="slippery", **spec)).task.reference().score

    firm, icy = {"slip": 0.0}, {"slip": 0.5}
    assert reference(kwargs=firm, eval_kwargs=icy) == reference(kwargs=icy) < reference(kwargs=firm)
