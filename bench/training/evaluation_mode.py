"""Puts an agent's networks into evaluation mode while its policy acts, as `Module.eval` does."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from gc import get_referents
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, TypeAlias

import gymnasium as gym
from torch import Tensor, nn

from algos.agent import Agent, Policy
from algos.parts.lifting import Lifted
from bench.training.budgeted_env import EnvBridge
from envs.batch import BatchEnv

Modes: TypeAlias = list[tuple[nn.Module, bool]]
"""Modules, each with a value of its `training` flag."""

LONGEST_CONTAINER = 1000
"""A longer list or dict is a buffer, which would take long to search."""
_NOT_THE_AGENTS = (type, ModuleType, Tensor, EnvBridge, BatchEnv, gym.Env, gym.vector.VectorEnv)


class EvaluationMode:
    """A fresh policy of an agent. Within `with`, dropout is off and BatchNorm's statistics fixed.

    A module that the agent's own `policy` puts into training mode stays in it.
    """

    def __init__(self, agent: Agent) -> None:
        with in_evaluation_mode(agent) as modules:
            self._policy = agent.policy()
            self._modes = [(module, module.training) for module in modules]
        known = set(map(id, modules))
        self._modes += [(each, False) for each in _modules(self._policy) if id(each) not in known]
        lifted = [module for module in modules if isinstance(module, Lifted)]
        forks = (agent.rng.fork(f"policy's module {index}") for index in range(len(lifted)))
        self._rngs = list(zip(lifted, forks, strict=True))

    def __enter__(self) -> Policy:
        self._before = _switch(self._modes)
        self._swap_rngs()
        return self._policy

    def __exit__(self, *_: object) -> None:
        _switch(self._before)
        self._swap_rngs()

    def _swap_rngs(self) -> None:
        """What a lifted module draws while it is evaluated must not change what training draws."""
        before = [(module, module.rng) for module, _ in self._rngs]
        for module, rng in self._rngs:
            module.rng = rng
        self._rngs = before


def lifting_notes(agent: Agent) -> list[str]:
    """Which of its modules run seed by seed, and why."""
    notes = (module.note for module in _modules(agent) if isinstance(module, Lifted))
    return sorted({note for note in notes if note})


@contextmanager
def in_evaluation_mode(agent: Agent) -> Iterator[list[nn.Module]]:
    """Gives the agent's modules. Afterwards each has the mode that it had before."""
    modules = list(_modules(agent))
    before = _switch([(module, False) for module in modules])
    try:
        yield modules
    finally:
        _switch(before)


def _switch(modes: Modes) -> Modes:
    """Returns the modes from before. Not by `train`, which agents often redefine as an update."""
    before = [(module, module.training) for module, _ in modes]
    for module, training in modes:
        if module.training != training:
            module.training = training
    return before


def _modules(root: Any) -> Iterator[nn.Module]:
    """All that can be reached through attributes, containers and closures."""
    seen, pending = {id(root): root}, [root]
    while pending:
        value = pending.pop()
        if isinstance(value, nn.Module) and hasattr(value, "training"):
            yield value
        for part in _parts(value):
            if id(part) not in seen and not isinstance(part, _NOT_THE_AGENTS):
                seen[id(part)] = part
                pending.append(part)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, FunctionType):
        named = (value.__globals__.get(name) for name in value.__code__.co_names)
        networks = [each for each in named if isinstance(each, nn.Module)]
        return value.__closure__, value.__defaults__, *networks
    if isinstance(value, list | tuple | dict | set | deque):
        return get_referents(value) if len(value) <= LONGEST_CONTAINER else ()
    is_holder = isinstance(value, CellType | MethodType | partial) or type(value).__dictoffset__
    return get_referents(value) if is_holder or hasattr(type(value), "__slots__") else ()
