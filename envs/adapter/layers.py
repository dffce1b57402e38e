"""Looks through the wrappers around an environment."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv

Env: TypeAlias = gym.Env[Any, Any]
Wrapper: TypeAlias = gym.Wrapper[Any, Any, Any, Any]


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then what they wrap, through vector environments."""
    yield env
    if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield from layers(env.env)
    elif isinstance(env, SyncVectorEnv):
        yield from layers(env.envs[0])
    elif isinstance(vector := getattr(env, "vector", None), gym.vector.VectorEnv):
        yield from layers(vector)


def stacked_frames(env: Env) -> int:
    """How many frames the outermost stack holds."""
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.FrameStackObservation):
            return layer.stack_size
        if type(layer).__name__ == "AtariVectorEnv":
            return int(layer.single_observation_space.shape[0])
    return 1
