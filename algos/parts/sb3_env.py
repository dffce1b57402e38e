"""A Gymnasium vector environment with same-step autoreset, as the `VecEnv` that SB3 needs."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import nn


def normalized(env: VectorEnv[Any, Any, Any], config: Any) -> VecNormalize:
    """Behind SB3's own normaliser, which is kept off images as ours is."""
    inner = _AsVecEnv(env)
    space = inner.observation_space
    parts = space.spaces if isinstance(space, spaces.Dict) else {"": space}
    vectors = [key for key, part in parts.items() if len(part.shape or ()) == 1]
    return VecNormalize(
        inner,
        norm_obs=config.normalize_obs and bool(vectors),
        norm_reward=getattr(config, "normalize_reward", False),
        gamma=config.gamma,
        norm_obs_keys=vectors if isinstance(space, spaces.Dict) else None,
    )


def _module_names(keys: list[str]) -> dict[str, str]:
    """SB3 keeps its encoders in a `ModuleDict`, which refuses dots and its attributes' names."""
    names: dict[str, str] = {}
    reserved = nn.ModuleDict()
    for key in keys:
        name = key.replace(".", "_")
        while hasattr(reserved, name) or name in names.values() or (name != key and name in keys):
            name += "_"
        names[key] = name
    return names


class _AsVecEnv(VecEnv):
    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        self._env = env
        space = env.single_observation_space
        self._names: dict[str, str] = {}
        if isinstance(space, spaces.Dict):
            self._names = _module_names(list(space))
            space = spaces.Dict(list(self.renamed(space).items()))
        super().__init__(env.num_envs, space, env.single_action_space)

    def renamed(self, obs: Any) -> Any:
        """Observations under the keys that SB3 knows them by."""
        return {name: obs[key] for key, name in self._names.items()} if self._names else obs

    def reset(self) -> Any:
        return self.renamed(self._env.reset()[0])

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        obs, reward, terminated, truncated, info = self._env.step(self._actions)
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(ended):
            infos[index]["terminal_observation"] = self.renamed(info["final_obs"][index])
            infos[index]["TimeLimit.truncated"] = not terminated[index]
        return self.renamed(obs), reward, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError("the sub-environments of a Trainer's env cannot be changed")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise AttributeError("the sub-environments of a Trainer's env cannot be called")

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._env.close()
