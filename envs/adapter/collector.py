"""Batches the observations of single environments, and checks them against their space."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from envs.batch import Array, Batch, EnvError
from envs.space_codecs import Path, assembled, integer_range, leaves, place

LARGEST = np.finfo(np.float32).max
"""Agents compute in float32, where anything larger is infinite."""


class Collector:
    """The latest observation of every environment, copied at once since buffers get reused."""

    def __init__(self, space: Space[Any], copies: int) -> None:
        self._space = space
        self._parts = [_Part(path, leaf, copies) for path, leaf in leaves(space, "observation")]

    def put(self, index: int, obs: Any) -> None:
        for part in self._parts:
            value = part.find(obs) if part.path else obs
            is_exact = type(value) is np.ndarray and value.dtype == part.dtype
            if not is_exact or value.shape != part.shape:
                value = part.converted(value)
            part.values[index] = value

    def check(self) -> None:
        """Refuse values that no agent could use. A Box's bounds are not enforced."""
        for part in self._parts:
            part.check()

    def take(self, check: bool = True) -> Batch:
        """A batch that shares no memory with later ones."""
        if check:
            self.check()
        return assembled(self._space, {part.path: part.values.copy() for part in self._parts})


class _Part:
    def __init__(self, path: Path, space: Space[Any], copies: int) -> None:
        self.path, self.space = path, space
        self.shape, self.dtype = space.shape or (), np.dtype(space.dtype)
        self.values = np.zeros((copies, *self.shape), self.dtype)
        is_counted = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        self._range = integer_range(space) if is_counted else None

    def find(self, obs: Any) -> Any:
        try:
            for key in self.path:
                obs = obs[key]
        except (KeyError, IndexError, TypeError):
            raise self._mismatch("is missing") from None
        return obs

    def converted(self, value: Any) -> Array:
        try:
            given = np.asarray(value)
        except ValueError:
            raise self._mismatch("is ragged") from None
        if given.dtype.kind not in "biuf":
            raise self._mismatch(f"is a {type(value).__name__}")
        if given.shape != self.shape and not given.size == 1 == self.values[0].size:
            raise self._mismatch(f"has shape {given.shape}")
        if self.dtype.kind != "f" and given.dtype != self.dtype:
            with np.errstate(invalid="ignore"):
                lost = given.astype(self.dtype) != given
            if lost.any():
                raise self._mismatch(f"holds {given[lost][0]}")
        return given.reshape(self.shape)

    def check(self) -> None:
        if self.dtype.kind == "f":
            sizes = np.abs(self.values)
            if not sizes.max() <= LARGEST:
                worst = self.values.flat[sizes.argmax()]
                raise EnvError(f"its observation{place(self.path)} is not finite: it holds {worst}")
        elif self._range is not None:
            lowest, counts = self._range
            rows = self.values.reshape(len(self.values), -1)
            outside = (rows < lowest) | (rows >= lowest + counts)
            if outside.any():
                raise self._mismatch(f"holds {rows[outside][0]}")

    def _mismatch(self, problem: str) -> EnvError:
        space = " ".join(str(self.space).split())
        return EnvError(f"its observation{place(self.path)} {problem}, but its space is {space}")
