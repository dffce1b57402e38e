"""What many tests need: the command line, small trials, and comparing states bit for bit."""

import os
import subprocess
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.checking.contracts import SMALL
from bench.registry.algorithms import algorithm_names, find_algorithm
from bench.registry.tasks import find_task
from bench.store.folder import read_folder
from bench.store.selection import current_runs
from bench.suites.model import TaskSpec
from bench.training.adapters import trains_alone
from bench.training.external_trainer import trial_class
from envs.task import Task

ROOT = Path(__file__).parents[1]


def bench_command(*arguments, cwd=ROOT, root=ROOT, environment=(), **options):
    """Run `python -m bench` from the packages in `root`, in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "bench", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(root)} | dict(environment),
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )


def cohort_agents():
    """The registered algorithms that train many seeds at once."""
    return [name for name in algorithm_names() if not trains_alone(find_algorithm(name).agent)]


def drill_unless_classic(algo):
    """Marks for a costly test of every algorithm, so that `make test` has one of each family."""
    return [] if algo in ("ppo", "ppo-rnn", "dqn", "sac") else [pytest.mark.drill]


def small_trial(
    algo, task="cartpole", seeds=(0, 1, 2), budget=160, evaluations=1, device="cpu", **settings
):
    """A trial of a registered algorithm, on a built-in's name or on a `Task`."""
    algorithm = find_algorithm(algo)
    small = {key: value for key, value in SMALL.items() if key in algorithm.setting_types}
    if not isinstance(task, Task):
        task = find_task(TaskSpec(source=task, max_episode_steps=15)).task
    config = algorithm.configure(small | settings)
    kind = algorithm.agent
    return trial_class(kind)(kind, config, task, seeds, budget, evaluations, 5, device)


def default_score(algo, source, budget, **kwargs):
    """The mean final return of two seeds with the default hyperparameters."""
    algorithm, task = find_algorithm(algo), find_task(TaskSpec(source=source, kwargs=kwargs)).task
    kind, config = algorithm.agent, algorithm.configure({})
    trial = trial_class(kind)(kind, config, task, (1000, 1001), budget, 1, 40).finish()
    return np.mean(trial.scores[-1])


def first_rollout(trial):
    """The steps `[S, N, T, …]` that an on-policy agent is about to learn from. It does not."""
    agent = trial.agent
    agent.learn = lambda: None
    with closing(trial.run()) as steps:
        list(islice(steps, agent.config.rollout_steps))
    return agent.rollout.take()


def reached_by(loss, **modules):
    """The names of the modules in which some weight gets a gradient from `loss`."""

    def is_reached(module):
        weights = [weight for weight in module.parameters() if weight.requires_grad]
        grads = weights and torch.autograd.grad(
            loss.sum(), weights, retain_graph=True, allow_unused=True
        )
        return any(grad is not None and grad.abs().max() > 1e-9 for grad in grads)

    return {name for name, module in modules.items() if is_reached(module)}


def stored_scores(folder):
    """Each current seed's curve, by algorithm, task and seed."""
    runs = current_runs(read_folder(Path(folder)).values())
    return {(r.result.algo, r.result.env, r.seed): r.result.scores[r.row] for r in runs}


def same_bits(a, b):
    """Whether two nests are equal, with NaN equal to NaN."""
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same_bits(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same_bits, a, b))
    if isinstance(a, torch.Tensor):
        a, b = a.detach().numpy(), b.detach().numpy()
    if isinstance(a, np.ndarray | float):
        return np.array_equal(a, b, equal_nan=True)
    return a == b
