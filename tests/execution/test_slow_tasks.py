"""Tasks that hang or never end, and time that is not training."""

import os
import re
import time
from itertools import count

import numba
import pytest
import torch

from algos.parts.clock import Clock
from bench.cli.app import main
from bench.execution.forecast import Forecast
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.registry.tasks import find_task
from bench.store.folder import read_folder
from bench.suites.model import TaskSpec
from bench.training.evaluation import random_score

TASKS = """
import os, time
from pathlib import Path
import gymnasium as gym
import numpy as np

class Endless(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        Endless.steps += 1
        return np.zeros(1, np.float32), 1.0, False, False, {}

class Brief(Endless):
    def step(self, action):
        return np.zeros(1, np.float32), 1.0, True, False, {}

class Hangs(Endless):
    def step(self, action):
        time.sleep(9999)

class Counted(Brief):
    def step(self, action):
        with Path(__file__).with_name("steps").open("a") as file:
            print(os.getpid(), file=file)
        return super().step(action)
"""


@pytest.fixture
def tasks(tmp_path):
    (tmp_path / "tasks.py").write_text(TASKS)
    return tmp_path / "tasks.py"


@pytest.mark.drill
@pytest.mark.parametrize("ending", ["", "time.sleep(9999)"], ids=["step", "import"])
def test_a_hang_in_the_check_fails_at_the_time_limit_and_names_the_task(tasks, capsys, ending):
    tasks.write_text(TASKS + ending)
    assert main(["run", f"--env={tasks}:Hangs", "--time-limit=2", f"--out={tasks.parent}"]) == 1
    error = capsys.readouterr().err
    assert "tasks.py:Hangs hangs" in error and "time limit of 2 seconds" in error


@pytest.mark.drill
def test_the_random_policy_of_an_endless_task_is_bounded_in_steps(tasks):
    task, shares = find_task(TaskSpec(source=f"{tasks}:Endless")).task, []
    assert random_score(task, shares.append) == 10_000
    assert task.evaluate(1).make().unwrapped.steps <= 10_000 + task.random_steps
    assert shares == sorted(shares) and shares[-1] == 1


def test_the_estimate_counts_evaluation_and_the_random_policy(tasks, monkeypatch):
    monkeypatch.setattr("envs.adapter.pace.perf_counter", count(step=1e-4).__next__)

    def needs(name):
        (job,) = make_plan(Request(algos=["ppo"], envs=[f"{tasks}:{name}"], steps=256)).jobs
        assert Forecast([job], []).total_left([job], 1) > job.needs.seconds
        return job.needs

    endless, brief = needs("Endless"), needs("Brief")
    assert endless.evaluation_seconds > 0.9 * endless.seconds > 10 * brief.seconds
    assert endless.random_seconds > 10 * brief.random_seconds
    assert endless.nominal_seconds == brief.nominal_seconds  # Shards must not depend on a clock.


@pytest.mark.drill
def test_random_takes_no_training_step_and_its_score_is_measured_once(tasks, capsys):
    def steps_of(seeds):
        line = f"run --algo random --env {tasks}:Counted --preset smoke --steps 20k --jobs 1"
        options = f"--cohort-size 1 --seeds {seeds} --no-report --out {tasks.parent / 'out'}"
        assert main(f"{line} {options}".split()) == 0
        pids = (counter := tasks.with_name("steps")).read_text().split()
        steps = len(pids) - pids.count(str(os.getpid()))  # The check here stops by the clock.
        counter.unlink()
        return steps

    first, second = steps_of(3), steps_of(6)
    assert first - second == 101 and first < 20_000
    assert {result.scale.random for result in read_folder(tasks.parent / "out").values()} == {1}
    assert re.search(r"Cohorts to train: 3 \(3 stored\)", capsys.readouterr().err)


def test_compiling_is_not_charged_to_any_phase(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("algos.parts.clock.perf_counter", lambda: now[0])

    @numba.extending.overload(time.process_time)
    def slow_to_compile():
        now[0] += 100
        return lambda: 0.0

    clock = Clock(torch.device("cpu"))
    with clock.running():
        clock.switch("loss")
        numba.njit(lambda: time.process_time())()
        now[0] += 1
    assert now[0] > 100 and clock.training_seconds == 1
