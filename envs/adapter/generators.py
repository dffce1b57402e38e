"""Gives each parallel environment its own state of the global RNGs.

An environment that draws from `np.random`, `random` or torch is then as reproducible as one that
uses `self.np_random`, and affects neither the agent nor the other environments.
"""

import operator
import random
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from envs.adapter.layers import Env
from envs.batch import Seeds

WATCHED_CALLS = 32
"""For so many calls of `run`, every RNG is swapped. After that, only those seen in use."""


class _GlobalRng(NamedTuple):
    """An RNG whose state has to be copied in and out, which costs more than a cheap step."""

    get: Callable[[], Any]
    set: Callable[[Any], Any]
    seeded: Callable[[int], Any]
    same: Callable[[Any, Any], bool]


def _costly_rngs() -> list[_GlobalRng]:
    found = [
        _GlobalRng(
            random.getstate, random.setstate, lambda s: random.Random(s).getstate(), operator.eq
        )
    ]
    if torch := sys.modules.get("torch"):
        found.append(
            _GlobalRng(
                torch.get_rng_state,
                torch.set_rng_state,
                lambda seed: torch.Generator().manual_seed(seed).get_state(),
                torch.equal,
            )
        )
    return found


class IsolatedRngs:
    """Each environment's own state of the global RNGs."""

    def __init__(self) -> None:
        self._costly = _costly_rngs()
        self._in_use: set[_GlobalRng] = set()
        self._calls = 0
        self._numpy: list[np.random.MT19937] = []
        self._states: dict[_GlobalRng, list[Any]] = {}

    def seed(self, seeds: Seeds) -> None:
        self._numpy = [np.random.MT19937(_derived(seed, 0)) for seed in seeds]
        self._states = {
            rng: [rng.seeded(_derived(seed, key)) for seed in seeds]
            for key, rng in enumerate(self._costly, start=1)
        }

    def run(self, function: Callable[[int], None], indices: Iterable[int]) -> None:
        """Call `function` for each environment, and leave the global RNGs as they were."""
        self._calls += 1
        swapped = list(self._costly if self._calls <= WATCHED_CALLS else self._in_use)
        outer_numpy = get_bit_generator()
        outer = [(rng, rng.get()) for rng in self._costly]
        try:
            for index in indices:
                set_bit_generator(self._numpy[index])
                if swapped:
                    self._run_swapped(function, index, swapped)
                else:
                    function(index)
        finally:
            set_bit_generator(outer_numpy)
            for rng, state in outer:
                if rng in swapped:
                    rng.set(state)
                elif not rng.same(state, rng.get()):
                    self._in_use.add(rng)
                    rng.set(state)

    def _run_swapped(
        self, function: Callable[[int], None], index: int, swapped: list[_GlobalRng]
    ) -> None:
        for rng in swapped:
            rng.set(self._states[rng][index])
        function(index)
        for rng in swapped:
            states, state = self._states[rng], rng.get()
            if not rng.same(state, states[index]):
                self._in_use.add(rng)
                states[index] = state


def with_isolated_rngs(function: Callable[[], Any], seed: int = 0) -> Any:
    """The result of one call, made with its own state of the global RNGs."""
    rngs, results = IsolatedRngs(), []
    rngs.seed([seed])
    rngs.run(lambda _: results.append(function()), [0])
    return results[0]


def seed_env_and_spaces(env: Env, seed: int) -> None:
    """Seed what `reset` often leaves out: the spaces, and `np_random` without a call to super."""
    inner = env.unwrapped
    inner.np_random = np.random.default_rng(seed)
    for key, name in enumerate(("observation_space", "action_space"), start=3):
        with suppress(AttributeError):  # It may be a property.
            if name not in vars(inner):  # That of the class is shared by all instances.
                setattr(inner, name, deepcopy(getattr(inner, name)))
            getattr(inner, name).seed(_derived(seed, key))


def _derived(seed: int, key: int) -> int:
    return int(np.random.SeedSequence(int(seed), spawn_key=(key,)).generate_state(1)[0])
