"""The step limits that an environment's layers state, and whether they bound its episodes."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from envs.adapter.layers import Env, layers


def step_limit(env: Env) -> int | None:
    """The most steps in an episode, if any layer says. It may reset and step `env`."""
    return min(filter(None, _limits(env)), default=None)


def may_outlast_its_limit(env: Env) -> bool:
    """Whether only playing an episode can show that a stated limit ends it."""
    return any(map(_may_hide_ends, layers(env)))


def _limits(env: Env) -> Iterator[int | None]:
    is_hidden = False
    for layer in layers(env):
        if isinstance(layer, TimeLimit):
            if not is_hidden or _ends_the_episode(layer, env):
                yield layer._max_episode_steps
        elif not isinstance(layer, gym.Wrapper) and layer.spec:
            yield layer.spec.max_episode_steps
            yield layer.spec.kwargs.get("max_num_frames_per_episode")  # ALE's way to say it.
        is_hidden |= _may_hide_ends(layer)


def _may_hide_ends(layer: Any) -> bool:
    """A wrapper may play several inner episodes as one, and sub-environments may differ."""
    if not isinstance(layer, gym.Wrapper | gym.vector.VectorWrapper):
        return isinstance(layer, SyncVectorEnv)
    methods = type(layer).step, type(layer).reset
    return not all(method.__module__.startswith("gymnasium.") for method in methods)


def _ends_the_episode(limit: Any, env: Env) -> bool:
    actions = deepcopy(env.action_space)
    actions.seed(0)
    with suppress(
        Exception
    ):  # The action may be illegal. A true fault is reported when it is played.
        env.reset(seed=0)
        limit._elapsed_steps = limit._max_episode_steps - 1
        _, _, terminated, truncated, _ = env.step(actions.sample())
        return bool(terminated or truncated)
    return True
