"""`isolate = true`: a process for each instance."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from bench.errors import UsageError
from bench.planning.task_check import check_task
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from envs.batch import EnvError
from tests.helpers import ROOT, same_bits, small_trial

SIMULATOR = """
import multiprocessing, os, signal, time
import gymnasium as gym
import numpy as np

built = []

class Simulator(gym.Wrapper):
    def __init__(self, only_one=False, fault=None):
        if only_one and built:
            raise RuntimeError("one simulator for each process")
        built.append(self)
        super().__init__(gym.make("CartPole-v1"))
        self.fault, self.count = fault, 0
        if fault:
            multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,)).start()

    def step(self, action):
        self.count += 1
        if self.count == 3 and self.fault == "raises":
            raise KeyError("the arm has jammed")
        if self.count == 3 and self.fault == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        *outcome, _ = self.env.step(action)
        return *outcome, {"noise": np.random.rand()}
"""
ORPHANING = """
import sys, time
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec

env = find_task(TaskSpec(source=sys.argv[1], isolate=True, kwargs={"fault": "none"})).task.train(2)
env.reset([0, 1])
print("ready", flush=True)
time.sleep(60)
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "simulator.py").write_text(SIMULATOR)
    return f"{tmp_path}/simulator.py:Simulator"


def found(source, isolate=True, **kwargs):
    return find_task(TaskSpec(source=source, isolate=isolate, kwargs=kwargs, info_keys=["noise"]))


def are_gone(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_alive, processes))


@pytest.mark.drill
def test_it_serves_a_simulator_that_allows_one_instance_and_changes_no_bit(source):
    check_task(isolated := found(source, only_one=True))
    trials = []
    for each in (isolated, found(source, isolate=False)):
        with closing(small_trial("ppo", each.task, seeds=(0, 1), num_envs=2)) as trial:
            trial.finish()
        trials.append([trial.scores, trial.points, trial.agent.policy_state()])
    assert same_bits(*trials)


def test_without_it_such_a_simulator_is_refused_with_that_advice(source):
    with pytest.raises(UsageError, match="isolate = true"):
        check_task(found(source, isolate=False, only_one=True))


@pytest.mark.parametrize(
    ("fault", "message"), [("raises", "KeyError: 'the arm has jammed'"), ("dies", "SIGKILL")]
)
def test_a_crashed_instance_gives_its_message_and_leaves_no_process(source, fault, message):
    before = set(psutil.Process().children(recursive=True))
    with closing(found(source, fault=fault).task.train(2)) as env:
        env.reset([0, 1])
        started = set(psutil.Process().children(recursive=True)) - before
        with pytest.raises(EnvError, match=message):
            for _ in range(3):
                env.step([0, 1])
    assert len(started) == 4 and are_gone(started)


@pytest.mark.drill
def test_its_processes_end_when_their_parent_is_killed(source):
    command = [sys.executable, "-c", ORPHANING, source]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "ready\n"
        started = psutil.Process(parent.pid).children(recursive=True)
        os.kill(parent.pid, signal.SIGKILL)
    assert len(started) == 4 and are_gone(started)
