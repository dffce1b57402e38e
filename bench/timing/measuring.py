"""Times a call: warm-up, synchronisation, and the median and spread of repeats."""

import math
import statistics
from collections.abc import Sequence
from timeit import timeit

import torch

from bench.store.timings import Duration, Timing
from bench.timing.case import Call, Case

WARM_UPS, REPEATS = 2, 7
REPEAT_SECONDS = 0.005
"""A fast call is made so often that each repeat lasts this long."""


def time_case(case: Case, size: str, device: str) -> Timing:
    calls: list[Call] = [case] if case.stock is None else [case, case.stock]
    with torch.no_grad():
        forward = measure(calls, device)
    both = measure([case.with_backward(call) for call in calls], device) if case.leaves else []
    return Timing(
        group=case.group,
        name=case.name,
        size=size,
        device=device,
        forward=forward[0],
        forward_backward=both[0] if both else None,
        stock=case.stock_name,
        stock_forward=forward[1] if case.stock else None,
        stock_forward_backward=both[1] if case.stock and both else None,
    )


def measure(calls: Sequence[Call], device: str) -> list[Duration]:
    """The time of each call. They take turns, so that a change in load falls on all alike."""
    counts = [_warm_up(call, device) for call in calls]
    rounds = [
        [_seconds(call, count, device) for call, count in zip(calls, counts, strict=True)]
        for _ in range(REPEATS)
    ]
    quartiles = (
        statistics.quantiles(each, method="inclusive") for each in zip(*rounds, strict=True)
    )
    return [Duration(median=median, spread=high - low) for low, median, high in quartiles]


def synchronize(device: str) -> None:
    """Wait for the GPU to finish what has been queued."""
    if device == "cuda":
        torch.cuda.synchronize()


def _warm_up(call: Call, device: str) -> int:
    """Returns how many calls fill a repeat."""
    count = 1
    for _ in range(WARM_UPS):  # The first calls are slow, so their count falls short.
        count = math.ceil(REPEAT_SECONDS / _seconds(call, count, device))
    return count


def _seconds(call: Call, count: int, device: str) -> float:
    def batch() -> None:
        for _ in range(count):
            call()
        synchronize(device)

    synchronize(device)
    return timeit(batch, number=1) / count
