"""Whatever a task or an agent depends on, a change to it is never met with the old result."""

import os
from itertools import product
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bench.store.folder import read_folder
from bench.store.selection import current_runs
from tests.helpers import ROOT, bench_command

TASK = """
import importlib, os, pathlib
import gymnasium as gym
import numpy as np

HERE = pathlib.Path(__file__).parent
AT_IMPORT = {at_import}

class Task(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(100)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {{}}

    def step(self, action):
        self.t += 1
        is_over = self.t == {length}
        return np.zeros(1, np.float32), is_over and float({reward}), is_over, False, {{}}
"""
AGENT = """
import importlib, os, pathlib
import torch
from algos.random import Random

HERE = pathlib.Path(__file__).parent
AT_IMPORT = {at_import}

class Agent(Random):
    name = "{name}"

    def policy(self):
        action = {action} if self.spec.budget > {length} else 0
        return lambda obs: torch.full(obs.shape[:2], int(action))
"""
EXPRESSIONS = {
    "source": "VALUE",
    "data file": "(HERE / 'NAME.txt').read_text()",
    "file in the working folder": "open('NAME.txt').read()",
    "variable": "os.getenv('NAME')",
    "module": "importlib.import_module('NAME_module').VALUE",
    "package": "importlib.import_module('NAME_package').VALUE",
}
LATE_STEPS = 256
"""Beyond the short runs of both records."""


class Case(NamedTuple):
    is_task: bool
    kind: str
    at_import: bool
    is_late: bool
    values: list[int]


def write(project, name, case, value, environment):
    """A task that pays `value` an episode, or an agent that chooses it, by way of `case.kind`."""
    (project / "site-packages").mkdir(exist_ok=True)
    files = {"module": f"{name}_module.py", "package": f"site-packages/{name}_package.py"}
    if case.kind in files:
        (project / files[case.kind]).write_text(f"VALUE = {value}")
    (project / f"{name}.txt").write_text(str(value))
    environment[name] = str(value)
    read = EXPRESSIONS[case.kind].replace("NAME", name)
    read = str(value) if case.kind == "source" else read
    at_import, use = (read, "AT_IMPORT") if case.at_import else (None, read)
    # Only what a short run shows can be known of an installed package.
    length = LATE_STEPS if case.is_late and case.kind != "package" else 1
    parts = {"at_import": at_import, "length": length, "reward": use, "action": use, "name": name}
    (project / f"{name}.py").write_text((TASK if case.is_task else AGENT).format(**parts))


@pytest.mark.drill
@pytest.mark.parametrize("is_task", [True, False], ids=["task", "agent"])
@settings(
    max_examples=1, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
@given(rng=st.randoms(use_true_random=True))
def test_after_one_change_the_old_result_is_never_reused(tmp_path_factory, is_task, rng):
    """One example is many tasks or agents. All but a few get a change of their own."""
    project = tmp_path_factory.mktemp("project")
    forms = list(product(EXPRESSIONS, [False, True], [False, True]))
    unchanged = [(kind, rng.random() < 0.5, rng.random() < 0.5) for kind in EXPRESSIONS]
    drawn = [Case(is_task, *form, rng.sample(range(10, 100), 2)) for form in forms + unchanged]
    named = {f"case{n}": drawn[n] for n in rng.sample(range(len(drawn)), len(drawn))}
    changed = {f"case{n}" for n in range(len(forms))}
    (project / "echo.py").write_text(TASK.format(at_import=None, length=1, reward="action"))
    algos = ["random"] if is_task else [f"{name}.py" for name in named]
    sources = list(named) if is_task else ["echo"]
    (project / "suite.toml").write_text(
        f"algos = {algos}\nsteps = 320\ncohort_size = 1\nevaluations = 1\neval_episodes = 1\n"
        + "".join(f"env.{name}.source = '{name}.py'\n" for name in sources)
    )

    def run(seeds, is_second):
        environment = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(project / "site-packages")])}
        expected = {}
        for name, case in named.items():
            expected[name] = case.values[is_second and name in changed]
            write(project, name, case, expected[name], environment)
        line = f"run --suite suite.toml --seeds {seeds} --jobs 1 --no-report --out out"
        done = bench_command(*line.split(), cwd=project, environment=environment)
        assert done.returncode == 0, done.stderr
        # An edit to a task's source makes another protocol, of which reports take the latest.
        runs = current_runs(read_folder(project / "out").values())
        latest = {
            (result.env if is_task else result.algo, seed): result.scores[0][-1]
            for result, seed in sorted(runs, key=lambda run: run.result.last_used)
        }
        assert latest == {(name, s): expected[name] for name in named for s in range(seeds)}
        return done.stderr

    run(1, is_second=False)
    said = run(2, is_second=True)
    assert f"Cohorts to train: {len(named) + len(changed)} " in said
    assert "has changed" in said and "a short seeded run differs" in said
    assert not any(str(project) in path.read_text() for path in read_folder(project / "out"))
