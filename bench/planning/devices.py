"""Which device a job trains on, and with how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from bench.errors import UsageError
from bench.planning.resources import Workload

DEVICES = ("auto", "cpu", "cuda")
CUDA_WORTHWHILE = 2e8
"""Multiply-adds in an update's forward pass: some tens of milliseconds of a core for all of it.

Far below this, an update is mostly the cost of launching its kernels, which a GPU does not lower.
"""


def require_device(requested: str) -> None:
    if requested not in DEVICES:
        raise UsageError(f"unknown device {requested!r}. Choose from: {', '.join(DEVICES)}")
    if requested == "cuda" and not torch.cuda.is_available():
        cause = "sees no GPU" if torch.version.cuda else "is a build without CUDA"
        raise UsageError(f"--device cuda cannot be used: torch {cause}. Use --device cpu")


def choose_device(requested: str, work: Workload, seeds: int, elsewhere: bool = False) -> str:
    """`auto` takes a GPU only for a job with enough arithmetic in an update to gain from it.

    For a job that runs `elsewhere`, this machine's GPUs say nothing, and `auto` is the CPU.
    """
    if elsewhere and requested in DEVICES:
        return "cuda" if requested == "cuda" else "cpu"
    require_device(requested)
    if requested != "auto":
        return requested
    is_large = seeds * work.batch * work.multiply_adds >= CUDA_WORTHWHILE
    return "cuda" if is_large and torch.cuda.is_available() else "cpu"


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute as a worker does, in a process that is the user's."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
