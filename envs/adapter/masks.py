"""Brings action masks, wherever an environment keeps them, into the observation."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces

from envs.adapter.layers import Env, Wrapper
from envs.batch import ACTION_MASK, Array, EnvError
from envs.space_codecs import ActionCodec

MaskSource: TypeAlias = Literal["observation", "info", "method"]
OBSERVATION = "observation"
"""The key under which an observation that is no dict goes, beside its mask."""
METHOD = "action_masks"


def mask_source(env: Env, info: dict[str, Any]) -> MaskSource | None:
    """Where the environment says which actions are legal, given the `info` of a reset."""
    space = env.observation_space
    if isinstance(space, spaces.Dict) and ACTION_MASK in space.spaces:
        return "observation"
    if ACTION_MASK in info:
        return "info"
    return "method" if env.has_wrapper_attr(METHOD) else None


def with_mask(obs: Any, mask: Any, size: int) -> dict[str, Any]:
    """`obs` as a dict, with a flat mask. With none given, every choice is legal."""
    parts = dict(obs) if isinstance(obs, Mapping) else {OBSERVATION: obs}
    return parts | {ACTION_MASK: np.ones(size, np.int8) if mask is None else _flat(mask, size)}


def masked_space(space: spaces.Space[Any], size: int) -> spaces.Dict:
    """The space of what `with_mask` gives."""
    parts = dict(space) if isinstance(space, spaces.Dict) else {OBSERVATION: space}
    parts[ACTION_MASK] = spaces.MultiBinary(size)
    return spaces.Dict(list(parts.items()))


class Masked(Wrapper):
    """Puts the mask under `action_mask`, with one entry for each option of each choice."""

    def __init__(self, env: Env, source: MaskSource) -> None:
        super().__init__(env)
        self._source, self._size = source, sum(ActionCodec(env.action_space).choices)
        if not self._size:
            raise EnvError("it gives an action mask, but its action has no discrete choice")
        self.observation_space = masked_space(env.observation_space, self._size)

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**arguments)
        return self._masked(obs, info), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._masked(obs, info), reward, terminated, truncated, info

    def _masked(self, obs: Any, info: dict[str, Any]) -> dict[str, Any]:
        if self._source == "method":
            found = self.env.get_wrapper_attr(METHOD)
            mask = found() if callable(found) else found
        else:
            mask = (info if self._source == "info" else obs).get(ACTION_MASK)
        return with_mask(obs, mask, self._size)


def _flat(mask: Any, size: int) -> Array:
    flat: Array = (_joined(mask) != 0).view(np.int8)
    if len(flat) != size:
        raise EnvError(f"its action mask has {len(flat)} entries, but its action {size} options")
    return flat


def _joined(mask: Any) -> Array:
    """Gymnasium gives the masks of several choices as a tuple."""
    if isinstance(mask, Mapping):
        raise EnvError("its action mask is a dict. Join the parts in the order of the action space")
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        return np.concatenate([_joined(part) for part in mask if part is not None])
    return np.ravel(mask)
