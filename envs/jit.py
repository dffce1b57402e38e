"""Compiling with numba, with a disk cache that is never stale."""

from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any, TypeVar, cast
from uuid import uuid4

import numba
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.extending import overload

from envs.dependencies import JITABLE, Dependencies

Function = TypeVar("Function", bound=Callable[..., Any])

_dispatchers: dict[tuple[Any, ...], Dispatcher] = {}
_renamed: dict[FunctionType, FunctionType] = {}


def compiled(function: Function) -> Function:
    """Let compiled code call this function. From Python it stays an ordinary function."""
    plain = cast(FunctionType, function)
    JITABLE.add(plain)
    overload(plain, strict=False)(lambda *args, **kwargs: _renamed_copy(plain))
    return function


def compile_cached(function: Function) -> Function:
    """Compile `function` at its first call, with the values that it uses as they then are.

    The machine code is kept for later processes, unless one of those values cannot be digested.
    """
    return cast(Function, _CompiledAtFirstCall(function))


class _CompiledAtFirstCall:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._dispatcher: Any = numba.njit(function)  # Unlike a local function, it can be pickled.
        self._was_called = False

    def __call__(self, *arguments: Any) -> Any:
        if not self._was_called:
            self._dispatcher, self._was_called = _current(self._dispatcher, arguments), True
        return self._dispatcher(*arguments)


def _current(blank: Dispatcher, arguments: tuple[Any, ...]) -> Dispatcher:
    """numba drops its cache only when the function's own file changes, and misses any other edit.

    It names cache files after the function, so the name gets a digest of all that it uses.
    """
    function = cast(FunctionType, blank.py_func)
    used = Dependencies(function, arguments)
    key = used.digest, *used.callees, *map(blank.typeof_pyval, arguments)
    if key not in _dispatchers:
        _discard_machine_code(used.callees)
        function.__qualname__ = f"{function.__name__}_{used.digest}"
        _dispatchers[key] = numba.njit(function)
        if used.is_complete:
            with suppress(RuntimeError):  # No folder is writable.
                _dispatchers[key].enable_caching()
    return _dispatchers[key]


def _renamed_copy(function: FunctionType) -> FunctionType:
    if function not in _renamed:
        parts = function.__code__, function.__globals__, function.__name__, function.__defaults__
        copy = _renamed[function] = FunctionType(*parts, function.__closure__)
        copy.__kwdefaults__ = function.__kwdefaults__
        _rename(copy)
    return _renamed[function]


def _rename(function: Callable[..., Any]) -> None:
    """Of two cached callees with one name, as a factory makes them, numba would link the first."""
    function.__qualname__ = f"{function.__name__}_{uuid4().hex}"


def _discard_machine_code(callees: list[FunctionType | Dispatcher]) -> None:
    """A callee keeps code that it compiled from earlier values, on disk too if it has a cache."""
    for callee in callees:
        if not isinstance(callee, Dispatcher):
            _renamed.pop(callee, None)
            with suppress(ValueError):  # numba has not met it yet.
                for template in cpu_target.typing_context.resolve_value_type(callee).templates:
                    getattr(template, "_impl_cache", {}).clear()
    for callee in callees:
        if isinstance(callee, Dispatcher):
            _rename(callee.py_func)
            callee.recompile()
