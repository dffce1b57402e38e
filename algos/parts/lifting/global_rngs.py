"""Keeps one seed's draws from the global RNGs apart from the other seeds' and the caller's."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from algos.parts.streams import Streams

# NumPy's own state takes long to read, so another generator stands in for it.
_SEEDED, _WATCHED = np.random.MT19937(0), np.random.PCG64(0)
_UNUSED = _WATCHED.state
_NUMPY: Any = np.random  # Its stubs lack the functions that swap the generator.


def draw_seeds(rng: Streams) -> list[int]:
    """A number for each seed, to seed the global RNGs with."""
    return rng.integers(2**32 - 1, (len(rng),)).tolist()


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


@contextmanager
def restored() -> Iterator[None]:
    """Afterwards the global RNGs are as they were."""
    python, numpy = random.getstate(), _NUMPY.get_bit_generator()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    _NUMPY.set_bit_generator(_SEEDED)
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            yield
    finally:
        random.setstate(python)
        _NUMPY.set_bit_generator(numpy)


class Forbidden:
    """Raises at its end if Python's or NumPy's RNG was used: all seeds would share that draw."""

    def __enter__(self) -> None:
        self._python, self._numpy = random.getstate(), _NUMPY.get_bit_generator()
        _NUMPY.set_bit_generator(_WATCHED)

    def __exit__(self, *_: object) -> None:
        _NUMPY.set_bit_generator(self._numpy)
        if _WATCHED.state != _UNUSED:
            _WATCHED.state = _UNUSED
            raise NotImplementedError("it draws from `numpy.random`, and not from torch")
        if random.getstate() != self._python:
            random.setstate(self._python)
            raise NotImplementedError("it draws from Python's `random`, and not from torch")
