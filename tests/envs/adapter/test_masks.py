"""Action masks reach the agent from wherever an environment keeps them."""

import io
from dataclasses import asdict
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from bench.errors import UsageError
from bench.playback.policy import TrainedPolicy, restored
from bench.registry.algorithms import find_algorithm
from bench.training.policy_file import policy_bytes
from envs.adapter import GymnasiumBatch
from tests.envs.adapter.toys import Counter, counter, probed, task_of
from tests.helpers import small_trial


class Strict(Counter):
    """One action is legal: the number of steps so far."""

    action_space = spaces.Discrete(4)

    def legal(self):
        return np.arange(4) == self.count

    def pay(self, action):
        assert action == self.count - 1
        return 1.0


class InObservation(Strict):
    observation_space = spaces.Dict(x=Counter.observation_space, action_mask=spaces.Box(0, 1, (4,)))

    def observe(self):
        return {"x": super().observe(), "action_mask": self.legal().astype(np.float32)}


class InInfo(Strict):
    def info(self):
        return {"action_mask": self.legal()} if self.count < self.length else {}


class ByMethod(Strict):
    def action_masks(self):
        return self.legal().tolist()


def in_a_vector():
    vector = gym.vector.SyncVectorEnv([InInfo] * 2, autoreset_mode="SameStep")
    return gym.vector.VectorWrapper(vector)


@pytest.mark.parametrize("algo", ["random", "ppo", "dqn"])
@pytest.mark.parametrize(
    "make", [InObservation, InInfo, lambda: gym.Wrapper(ByMethod()), in_a_vector]
)
def test_no_illegal_action_is_taken(algo, make):
    probed(make)
    assert small_trial(algo, task_of(make), [0], budget=32).finish().scores == [[3], [3]]


@pytest.mark.parametrize("make", [InObservation, InInfo, ByMethod])
def test_a_trained_policy_takes_the_plain_observation_and_a_mask(make):
    trial = small_trial("ppo", task_of(make), [0])
    policy = TrainedPolicy(trial.agent, trial.env.env.observation_space, Strict.action_space)
    env = make()
    obs, info = env.reset()
    for wanted in range(3):
        action = policy(obs, {"action_mask": env.action_masks()} if make is ByMethod else info)
        assert action == wanted
        obs, *_, info = env.step(action)
    if make is not InObservation:
        with pytest.warns(UserWarning, match=r"policy\(obs, info\)"):
            assert policy(obs) in env.action_space


def test_taxi_shows_its_own_mask():
    taxi = partial(gym.make, next(name for name in gym.registry if name.startswith("Taxi")))
    obs, info = taxi().reset(seed=3)
    adapted = GymnasiumBatch(taxi, 1).reset([3])
    assert adapted["observation"] == obs
    assert adapted["action_mask"][0].tolist() == info["action_mask"].tolist() != [1] * 6


def test_the_masks_of_several_choices_are_joined():
    make = counter(
        action_space=spaces.MultiDiscrete([2, 3]),
        info=lambda env: {"action_mask": (np.array([0, 1]), np.array([1, 0, 0]))},
    )
    assert GymnasiumBatch(make, 1).reset([0])["action_mask"].tolist() == [[0, 1, 1, 0, 0]]


def test_a_mask_of_the_wrong_size_is_refused():
    with pytest.raises(UsageError, match=r"toy .* mask has 3 entries, but its action 2 options"):
        probed(counter(action_masks=lambda env: [1, 1, 0]))


def loaded(make):
    trial = small_trial("ppo", task_of(make), [0], budget=4)
    result = SimpleNamespace(settings=asdict(trial.agent.config), seeds=[0], env="toy")
    saved = torch.load(io.BytesIO(policy_bytes(trial)))
    return restored(find_algorithm("ppo"), SimpleNamespace(result=result, seed=0, row=0), saved)


@pytest.mark.parametrize("info", [None, {}])
def test_a_policy_whose_mask_came_from_a_method_asks_for_that(info):
    with pytest.warns(UserWarning, match=r'as policy\(obs, {"action_mask": env.action_masks'):
        loaded(ByMethod)(ByMethod().reset()[0], info)


@pytest.mark.filterwarnings("error")
def test_a_step_may_leave_its_mask_out_of_info():
    assert loaded(InInfo)(InInfo().reset()[0], {}) in Strict.action_space
