"""The one definition of every case, for `time`, pytest-benchmark and the tests of devices."""

from collections.abc import Iterator
from functools import cache

from bench.timing.case import Case
from bench.timing.cases import losses, models, replay, samplers, torch_losses
from bench.timing.inputs import Inputs, Size

__all__: list[str] = []

CORE = (*samplers.MAKERS, *losses.MAKERS, *models.MAKERS)
TINY = Size(rows=(7, 3), sequences=(7, 2), steps=5, choices=4, width=6)
"""No two axes are alike, so that a swap of two fails."""


def core_cases(inputs: Inputs) -> Iterator[Case]:
    """These accept any leading axes."""
    for make in CORE:
        yield from make(inputs)


def make_cases(inputs: Inputs) -> Iterator[Case]:
    yield from core_cases(inputs)
    yield from replay.cases(inputs)
    yield from torch_losses.cases(inputs)


@cache
def case_names() -> tuple[str, ...]:
    return tuple(map(str, make_cases(Inputs(TINY))))
