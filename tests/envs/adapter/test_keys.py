"""A dict observation may have keys that torch refuses as the names of modules."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from bench.registry.algorithms import find_algorithm
from bench.training.torch_env import spec_of
from envs.grid.courier import Courier
from tests.envs.adapter.toys import counter, task_of
from tests.helpers import same_bits, small_trial

AWKWARD = ["arm.pos", "arm_pos", "keys", "training", "type", "values"]


def trained(algo, keys, action_space):
    make = counter(
        observation_space=spaces.Dict({key: spaces.Box(0, 99, (1,)) for key in keys}),
        observe=lambda env: {key: np.float32([env.count * n]) for n, key in enumerate(keys)},
        action_space=action_space,
        pay=lambda env, action: float(np.sum(action)),
    )
    task = task_of(lambda: make(length=99), max_episode_steps=3)
    settings = {"n_step": 1} if algo == "sb3-dqn" else {}
    return small_trial(algo, task, [0], budget=48, normalize_obs=True, **settings).finish()


@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac", "sb3-ppo", "sb3-dqn", "sb3-sac"])
def test_keys_do_not_change_what_is_learned(algo):
    if lack := find_algorithm(algo).agent.lacks():
        pytest.skip(lack)
    actions = spaces.Box(-1, 1, (1,)) if "sac" in algo else spaces.Discrete(2)
    results = []
    for keys in (AWKWARD, list("abcdef")):
        torch.manual_seed(0)
        trial = trained(algo, keys, actions)
        results.append((trial.scores, trial.agent.policy()(trial.env.obs)))
    assert same_bits(*results)


def test_sb3_says_that_it_has_no_n_step_returns_for_a_dict():
    configure, spec = find_algorithm("sb3-dqn").configure, spec_of(Courier())
    assert "needs n_step = 1" in configure({}).misfit(spec)
    assert configure({"n_step": 1}).misfit(spec) is None
