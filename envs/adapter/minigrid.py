"""MiniGrid's observations in a form that a network can read.

Its image holds category ids, which become one-hot channels. Its mission is a string, which becomes
the colours and objects that it names, in order.
"""

import re
from functools import cache, lru_cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from envs.adapter.layers import Env
from envs.batch import Array

MISSION_WORDS = 8


def preprocessed(env: Env) -> Env:
    """`env`, translated if it is MiniGrid's. An image that a wrapper has changed is left alone."""
    space = env.observation_space
    mission: Any = space.get("mission") if isinstance(space, spaces.Dict) else None
    if type(mission).__name__ != "MissionSpace":
        return env
    # Only MiniGrid's own missions are known to differ in nothing but colours and objects.
    if mission.ordered_placeholders and not type(env.unwrapped).__module__.startswith("minigrid."):
        return env
    assert isinstance(space, spaces.Dict)
    new = preprocessed_space(space, one_hot=space is env.unwrapped.observation_space)
    return gym.wrappers.TransformObservation(env, lambda obs: translated(obs, new), new)


def preprocessed_space(space: spaces.Dict, one_hot: bool) -> spaces.Dict:
    """MiniGrid's observation space with the mission translated and, if `one_hot`, the image."""
    parts = dict(space)
    parts["mission"] = spaces.MultiDiscrete([len(_vocabulary()) + 1] * MISSION_WORDS)
    if one_hot:
        shape = (sum(_category_counts()), *(parts["image"].shape or ())[:2])
        parts["image"] = spaces.Box(0, 1, shape, np.uint8)
    return spaces.Dict(parts)


def translated(obs: dict[str, Any], space: spaces.Dict) -> dict[str, Any]:
    """One of MiniGrid's observations, as a member of the space that `preprocessed` gave."""
    image = obs["image"]
    if image.shape != space["image"].shape:
        field, category = _channels()
        image = (image.transpose(2, 0, 1)[field] == category).view(np.uint8)
    return obs | {"image": image, "mission": _mission(obs["mission"])}


@lru_cache(maxsize=1024)
def _mission(text: str) -> Array:
    known = [_vocabulary()[word] for word in re.findall(r"\w+", text) if word in _vocabulary()]
    return np.array((known + [0] * MISSION_WORDS)[:MISSION_WORDS])


@cache
def _vocabulary() -> dict[str, int]:
    from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

    return {word: index for index, word in enumerate([*COLOR_TO_IDX, *OBJECT_TO_IDX], start=1)}


def _category_counts() -> list[int]:
    from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX

    return [len(OBJECT_TO_IDX), len(COLOR_TO_IDX), len(STATE_TO_IDX)]


@cache
def _channels() -> tuple[Array, Array]:
    """For each one-hot channel, the field of a cell that it looks at, and the id that it marks."""
    counts = _category_counts()
    ids = np.concatenate([np.arange(count, dtype=np.uint8) for count in counts])
    return np.repeat(np.arange(len(counts)), counts), ids.reshape(-1, 1, 1)
