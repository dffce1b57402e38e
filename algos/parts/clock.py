"""Splits a trial's time into phases. Parts name their own phase, so algorithms time nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from time import perf_counter
from typing import ParamSpec, TypeVar

import torch
from numba.core import event

from algos.parts.state import Stateful

Params = ParamSpec("Params")
Returned = TypeVar("Returned")

PHASES = ("environment", "acting", "replay", "loss", "optimiser", "evaluation")

_running: ContextVar["Clock | None"] = ContextVar("clock", default=None)


class Clock(Stateful):
    """Charges every moment to exactly one phase, or to none."""

    not_state = ("_phase", "_since", "_device")

    def __init__(self, device: torch.device) -> None:
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self._phase: str | None = None
        self._since = 0.0
        self._device = device if device.type == "cuda" else None

    @property
    def training_seconds(self) -> float:
        return sum(self.seconds.values()) - self.seconds["evaluation"]

    @property
    def is_evaluating(self) -> bool:
        """Training done for an evaluation, as of the skill classifier, is not training time."""
        return self._phase == "evaluation"

    def switch(self, phase: str | None) -> str | None:
        """Charge the time from now on to `phase`. Returns the phase that this ends."""
        if self._device is not None:
            torch.cuda.synchronize(self._device)
        now, ended = perf_counter(), self._phase
        if ended is not None:
            self.seconds[ended] += now - self._since
        self._phase, self._since = phase, now
        return ended

    @contextmanager
    def running(self) -> Iterator[None]:
        """Be the clock that `timed` functions report to. It pauses while numba compiles."""
        token, paused = _running.set(self), list[str | None]()
        try:
            with on_compilation(
                lambda: paused.append(self.switch(None)), lambda: self.switch(paused.pop())
            ):
                yield
        finally:
            self.switch(None)
            _running.reset(token)


@contextmanager
def on_compilation(start: Callable[[], object], end: Callable[[], object]) -> Iterator[None]:
    """Call these around each time that numba compiles a function, or loads one from its cache."""

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: object) -> None:
            self.depth += 1
            if self.depth == 1:
                start()

        def on_end(self, _: object) -> None:
            self.depth -= 1
            if self.depth == 0:
                end()

    with event.install_listener("numba:compiler_lock", Listener()):
        yield


def timed(phase: str) -> Callable[[Callable[Params, Returned]], Callable[Params, Returned]]:
    """Charge a function's time to `phase`, when a clock is running."""

    def decorate(function: Callable[Params, Returned]) -> Callable[Params, Returned]:
        @wraps(function)
        def charged(*args: Params.args, **kwargs: Params.kwargs) -> Returned:
            clock = _running.get()
            if clock is None or clock.is_evaluating:
                return function(*args, **kwargs)
            outer = clock.switch(phase)
            returned = function(*args, **kwargs)
            clock.switch(outer)
            return returned

        return charged

    return decorate
