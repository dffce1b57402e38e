"""Environments with a scripted expert, whose measured score is their reference."""

import copy
import pickle
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from envs.batch import Array, BatchEnv
from envs.compiled import CompiledEnv, State
from envs.jit import compile_cached
from envs.task import Reference

REFERENCE_EPISODES = 1000

_measured: dict[tuple[type, int, bytes], float] = {}


class ScriptedEnv(CompiledEnv):
    """A `CompiledEnv` with a fourth `@compiled` static method: what an expert would do."""

    @staticmethod
    @abstractmethod
    def expert(s: State, rules: Any) -> Any:
        """The action for `s`, which it must not change: a choice, or a tuple of reals."""

    def expert_actions(self) -> Array:
        actions = np.zeros(self.copies, self._action_layout)
        self._expert_kernel(self.state, self.rules, actions)
        return actions

    @cached_property
    def _expert_kernel(self) -> Callable[..., None]:
        return _compile(self.expert, self._action_layout.shape == ())

    def reference(self) -> Reference:
        key = type(self), self.max_episode_steps, pickle.dumps(self.rules)
        if key not in _measured:
            batch = copy.copy(self)
            CompiledEnv.__init__(batch, REFERENCE_EPISODES, self.max_episode_steps)
            _measured[key] = float(expert_returns(batch).mean())
        return Reference(_measured[key], f"scripted expert, {REFERENCE_EPISODES:,} episodes")


def expert_returns(env: BatchEnv, first_seed: int = 0) -> Array:
    """The return of one episode of the expert in each environment, on consecutive seeds."""
    env.reset(range(first_seed, first_seed + env.copies))
    returns, playing = np.zeros(env.copies), np.ones(env.copies, bool)
    while playing.any():
        outcome = env.step(env.expert_actions())
        returns += playing * outcome.reward
        playing &= ~(outcome.terminated | outcome.truncated)
    return returns


def _compile(expert: Callable[..., Any], is_choice: bool) -> Callable[..., None]:
    def choose(state: Array, rules: Any, actions: Array) -> None:
        for index in range(len(state)):
            actions[index] = expert(state[index], rules)

    def steer(state: Array, rules: Any, actions: Array) -> None:
        for index in range(len(state)):
            for axis, value in enumerate(expert(state[index], rules)):
                actions[index, axis] = value

    return compile_cached(choose if is_choice else steer)
