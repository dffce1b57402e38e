"""Instances that share one simulator are refused, and those that only vary are not."""

import itertools
import time

import numpy as np
import pytest

from bench.errors import UsageError
from envs.adapter import validate
from tests.envs.adapter.toys import Counter, counter, probed

UNSEEDED = np.random.default_rng()


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    monkeypatch.setattr(validate, "STEPS", 24)


def sharing(name, start=0, **members):
    """A `Counter` whose attribute `name` is one for all instances."""
    world = {name: start}
    shared = property(lambda _: world[name], lambda _, value: world.update({name: value}))
    return counter(**{name: shared}, **members)


def draw_goal(env, seed=None, options=None):
    Counter.reset(env, seed=seed)
    env.goal = env.np_random.integers(2)
    return np.float32([env.goal]), {}


def start_anywhere(env, seed=None, options=None):
    env.position = UNSEEDED.normal(0, 1000)
    return Counter.reset(env, seed=seed)


def push(env, action):
    env.position += 2 * action - 1
    return np.float32([env.position]), 0.0, False, False, {}


def hang_up(env):
    env.is_open = False


def connect(env):
    Counter.__init__(env, length=99)
    env.is_open = True


SHARED = {
    "clock": sharing("count"),
    "clock that only the end shows": sharing("count", observe=lambda env: [0]),
    "clock behind unseeded noise": sharing("count", observe=lambda env: UNSEEDED.normal(size=1)),
    "goal": sharing("goal", reset=draw_goal, pay=lambda env, action: float(action == env.goal)),
    "unseeded start": sharing("position", reset=start_anywhere, step=push),
    "connection": sharing("is_open", __init__=connect, close=hang_up, pay=lambda e, _: e.is_open),
}


@pytest.mark.parametrize("make", SHARED.values(), ids=SHARED)
def test_a_shared_world_is_refused(make):
    with pytest.raises(UsageError, match="toy cannot be used: its instances share one simulator"):
        probed(make)


def claim(env):
    if env.is_open:
        raise RuntimeError("port\nin use")
    connect(env)


def take_over(env):
    Counter.__init__(env)
    env.owner = env


def pay_owner(env, action):
    if env.owner is not env:
        raise RuntimeError("port in use")
    return 1.0


EXCLUSIVE = {
    "until closed": sharing("is_open", __init__=claim, close=hang_up),
    "for good": sharing("is_open", __init__=claim),
    "the latest wins": sharing("owner", __init__=take_over, pay=pay_owner),
}


@pytest.mark.parametrize("make", EXCLUSIVE.values(), ids=EXCLUSIVE)
def test_a_simulator_that_allows_one_instance_is_named_with_its_own_error(make):
    with pytest.raises(UsageError, match=r"share one simulator: .*\(RuntimeError: port in use\)"):
        probed(make)


def test_a_fault_under_another_seed_is_not_put_down_to_sharing():
    def reset(env, seed=None, options=None):
        return Counter.reset(env, seed=seed) if seed != 1 else 1 / 0

    with pytest.raises(UsageError, match="toy cannot be used: ZeroDivisionError"):
        probed(counter(reset=reset))


def start_clock(env, seed=None, options=None):
    env.started = time.perf_counter()
    return Counter.reset(env, seed=seed)


def number(env, numbers=itertools.count()):  # noqa: B008
    Counter.__init__(env)
    env.number = next(numbers)


def reseed_class(env, seed=None, options=None):
    if seed is not None:
        type(env).rng = np.random.default_rng(seed)
    return Counter.reset(env, seed=seed)


SOUND = {
    "unseeded noise": counter(observe=lambda env: UNSEEDED.normal(size=1)),
    "unseeded start": counter(reset=start_anywhere, step=push),
    "wall clock": counter(reset=start_clock, observe=lambda e: [time.perf_counter() - e.started]),
    "numbered instances": counter(__init__=number, observe=lambda env: [env.number % 3]),
    "a class's RNG": counter(reset=reseed_class, observe=lambda env: env.rng.random(1)),
}


@pytest.mark.parametrize("make", SOUND.values(), ids=SOUND)
def test_an_environment_that_only_varies_is_not_refused(make):
    assert probed(make)[0].actions.choices == (2,)
