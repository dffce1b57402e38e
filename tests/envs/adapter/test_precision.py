"""A signal that float32 cannot hold is reported before training."""

import numpy as np
import pytest
from gymnasium import spaces

from tests.envs.adapter.toys import counter, probed


def observing(dtype, value):
    space = spaces.Box(0, 1, (2,), dtype)
    return counter(observation_space=space, observe=lambda env: np.array([0, value(env)]))


LOST = {
    "float64": observing(np.float64, lambda env: 1e8 + env.count),
    "a fraction": observing(np.float64, lambda env: 1e4 + env.count / 1e4),
    "float64 in a float32 space": observing(np.float32, lambda env: 1e8 + env.count),
    "int32": observing(np.int32, lambda env: 2**30 + env.count),
    "int64": observing(np.int64, lambda env: 2**61 + env.count),
    "within a wide range": observing(np.float64, lambda env: env.count // 2 * 1e8 + env.count),
}
KEPT = {
    "large and wide": observing(np.float64, lambda env: 1e8 * env.np_random.random()),
    "large and constant": observing(np.float64, lambda env: 1e8 + 1),
    "tiny": observing(np.float64, lambda env: 1e-12 * env.count),
    "rounding error": observing(np.float64, lambda env: 1 + 1e-15 * env.count),
    "exact integers": observing(np.int64, lambda env: 10**7 + env.count),
}


@pytest.mark.parametrize("make", LOST.values(), ids=LOST)
def test_a_lost_signal_is_reported(make, caplog):
    probed(make)
    assert "toy: float32 loses the signal in entry 1 of its observation, which" in caplog.text


@pytest.mark.parametrize("make", KEPT.values(), ids=KEPT)
def test_a_signal_that_survives_gets_no_warning(make, caplog):
    probed(make)
    assert not caplog.text


def test_the_key_and_the_reward_are_named(caplog):
    make = counter(
        observation_space=spaces.Dict(time=spaces.Box(0, np.inf, (), np.float64)),
        observe=lambda env: {"time": 1.7e9 + env.count},
        pay=lambda env, action: 1e9 + action,
    )
    probed(make)
    assert "in its observation at 'time', which runs from 1700000000.0 to 1700000003" in caplog.text
    assert "in its reward" in caplog.text
