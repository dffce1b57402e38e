"""One RNG for each seed of a cohort."""

import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from algos.core.host import is_ordinary
from algos.parts.state import Stateful

POOL = 4096
"""Numbers drawn at a time for each seed. A small draw is then a slice, not a loop over seeds."""


class Streams(Stateful):
    """Draws tensors `[S, …]` in which row i depends on the i-th seed's number alone."""

    not_state = ("seeds", "device", "_key")
    training_only = True

    def __init__(
        self, seeds: Sequence[int], device: torch.device | str = "cpu", key: tuple[int, ...] = ()
    ) -> None:
        self.seeds, self.device, self._key = tuple(seeds), torch.device(device), key
        self._generators = [
            np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key)) for seed in seeds
        ]
        self._pools: dict[str, Tensor] = {}
        self._used: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.seeds)

    def fork(self, name: str) -> "Streams":
        """New RNGs that depend on the seeds and the name only. These stay as they are."""
        return Streams(self.seeds, self.device, (*self._key, zlib.crc32(name.encode())))

    def uniform(self, shape: Sequence[int]) -> Tensor:
        """Uniform on [0, 1)."""
        return self._take("uniform", shape, lambda g, n: g.random(n, np.float32))

    def normal(self, shape: Sequence[int]) -> Tensor:
        """Standard normal."""
        return self._take("normal", shape, lambda g, n: g.standard_normal(n, np.float32))

    def gumbel(self, shape: Sequence[int]) -> Tensor:
        """Standard Gumbel."""
        return self._take("gumbel", shape, _gumbel)

    def integers(self, high: int | Tensor, shape: Sequence[int]) -> Tensor:
        """Uniform on 0 to high − 1."""
        bits = self._take("bits", shape, lambda g, n: g.integers(2**62, size=n))
        if isinstance(high, int) and high > 0 and is_ordinary(bits):
            return torch.from_numpy(bits.numpy() % high)
        return bits % high

    def permutation(self, count: int) -> Tensor:
        """`[S, count]`: 0 to count − 1 in an order of each seed's own."""
        return self._drawn(count, np.random.Generator.permutation)

    def _take(self, kind: str, shape: Sequence[int], draw: Callable[..., Any]) -> Tensor:
        if not shape or shape[0] != len(self.seeds):
            raise ValueError(f"a draw's first axis is the {len(self)} seeds: got {list(shape)}")
        count = math.prod(shape[1:])
        if count >= POOL:
            return self._drawn(count, draw).view(shape)
        start = self._used.get(kind)
        if start is None or start + count > POOL:
            self._pools[kind], start = self._drawn(POOL, draw), 0
        self._used[kind] = start + count
        pool = self._pools[kind]
        if is_ordinary(pool):
            return torch.from_numpy(pool.numpy()[:, start : start + count].reshape(shape))
        return pool[:, start : start + count].view(shape)

    def _drawn(self, count: int, draw: Callable[..., Any]) -> Tensor:
        rows = np.stack([draw(generator, count) for generator in self._generators])
        return torch.from_numpy(rows).to(self.device)


def _gumbel(generator: np.random.Generator, count: int) -> Any:
    """Faster than numpy's own. Drawn in float32, the exponential would at times be 0."""
    return -np.log(generator.standard_exponential(count).astype(np.float32))
