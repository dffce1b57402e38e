"""The global RNGs of Python, NumPy and torch, for code that draws from them."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from bench.training.torch_env import Purpose

_KEY = 2**31
"""Keeps these streams apart from those of the environments."""


def seed_global_rngs(seed: int, purpose: Purpose = Purpose.TRAINING) -> None:
    drawn = np.random.SeedSequence(seed, spawn_key=(_KEY, purpose)).generate_state(3).tolist()
    random.seed(drawn[0])
    np.random.seed(drawn[1])
    torch.default_generator.manual_seed(drawn[2])
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(drawn[2])


@contextmanager
def temporarily_seeded(seed: int, purpose: Purpose = Purpose.EVALUATION) -> Iterator[None]:
    """Seed the RNGs for a while, and then put them back as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            seed_global_rngs(seed, purpose)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
