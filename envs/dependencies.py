"""All that numba would freeze into a function's machine code, and a digest of it."""

import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakSet

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry

JITABLE: WeakSet[FunctionType] = WeakSet()
"""The plain functions that are known to be compiled from their own code, and not by an overload."""

_IMPLEMENTED_BY_NUMBA = {
    "builtins", "cmath", "math", "numba", "numpy", "operator", "_operator", "random",
}  # fmt: skip
_LITERALS = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice)
_CODE_FIELDS = (
    "co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_argcount",
    "co_kwonlyargcount", "co_flags", "co_exceptiontable",
)  # fmt: skip


class Dependencies:
    """Follows a function's globals, closure, callees and the attributes of modules."""

    def __init__(self, function: FunctionType, arguments: Iterable[Any]) -> None:
        self.callees: list[FunctionType | Dispatcher] = []
        """Each comes after those that it calls."""
        self.is_complete = not _numba_is_extended()
        """If not, something could not be read, and the digest holds in this process only."""
        self._hash = hashlib.sha256()
        self._seen: dict[int, int] = {}
        self._modules: list[ModuleType] = []
        self._names: set[str] = set()
        self._add((np.__version__, numba.config.BOUNDSCHECK, *map(_classes, arguments)))
        self._add_function(function)
        self._add_attributes()
        self.digest = self._hash.hexdigest()[:16]

    def _add(self, value: Any) -> None:
        kind = type(value)
        self._write(kind.__qualname__)
        if kind in _LITERALS or isinstance(value, np.dtype | numba.types.Type):
            self._write(repr(value))
        elif isinstance(value, Enum):
            self._add((kind, value.name))
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self._add((value.dtype, value.shape, value.strides))
            self._hash.update(value.tobytes())
        elif isinstance(value, tuple | list):
            self._write(len(value))
            for part in value if kind in (tuple, list) else (kind, *value):
                self._add(part)
        elif kind in (set, frozenset):
            self._add(sorted(value, key=repr))  # Their own order differs between processes.
        elif kind is dict:
            self._add(list(value.items()))
        elif kind is CellType:
            with suppress(ValueError):  # It is empty.
                self._add(value.cell_contents)
        elif kind is CodeType:
            self._add([getattr(value, field) for field in _CODE_FIELDS])
        elif name := _library_name(value):
            self._write(name)
        elif id(value) in self._seen:
            self._write(self._seen[id(value)])
        else:
            self._seen[id(value)] = len(self._seen)
            self._add_object(value)

    def _add_object(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            self.is_complete &= value in JITABLE
            self._add_function(value)
            self.callees.append(value)
        elif isinstance(value, Dispatcher):
            is_fixed = not value._can_compile  # type: ignore[attr-defined]
            declared = list(map(str, value.nopython_signatures)) if is_fixed else []
            self._add((value.targetoptions, value.locals, declared))
            self._add_function(value.py_func)
            self.callees.append(value)
        elif type(value) is ModuleType and "__getattr__" not in vars(value):
            self._modules.append(value)
        elif isinstance(value, type) and (members := _members(value)) is not None:
            # numba's cache pickles a class by these names, and fails if they lead nowhere.
            self._add((value.__module__, value.__qualname__, members))
        else:
            self.is_complete = False
            self._write(id(value))

    def _add_function(self, function: FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        names = _names(code)
        self._names |= names
        self._add((code, function.__defaults__, function.__kwdefaults__, function.__closure__))
        self._add({name: scope[name] for name in sorted(names & scope.keys())})

    def _add_attributes(self) -> None:
        """A module can be renamed or passed on, so any name in any function may be read from it."""
        done: set[tuple[int, str]] = set()
        while True:  # An attribute may bring further modules and names.
            scopes = list(map(vars, self._modules))
            found = {(n, name) for n, scope in enumerate(scopes) for name in self._names & {*scope}}
            if found == done:
                return
            self._add([(n, name, scopes[n][name]) for n, name in sorted(found - done)])
            done = found

    def _write(self, token: object) -> None:
        self._hash.update(f"{token!r},".encode())


def _names(code: CodeType) -> set[str]:
    """Of globals and attributes. A string may be one too, through `getattr`."""
    names = {*code.co_names, *(const for const in code.co_consts if isinstance(const, str))}
    return names.union(*(_names(const) for const in code.co_consts if isinstance(const, CodeType)))


def _classes(argument: Any) -> Any:
    """numba's cache knows an argument's class by name, and misses a change to its fields."""
    if isinstance(argument, tuple):
        return type(argument), *map(_classes, argument)
    return argument if callable(argument) or isinstance(argument, ModuleType) else type(argument)


def _members(kind: type) -> Any:
    """What compiled code can read of a class. None if that is not known."""
    if issubclass(kind, Enum):
        return issubclass(kind, int), {name: each.value for name, each in kind.__members__.items()}
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return kind._fields, kind.__new__.__defaults__
    return () if issubclass(kind, BaseException) or kind in _LITERALS else None


def _library_name(value: Any) -> str | None:
    """The name of a module, function or class for which numba has code of its own."""
    if isinstance(value, ModuleType):
        module, name = value.__name__, ""
    else:
        module = "numpy" if isinstance(value, np.ufunc) else str(getattr(value, "__module__", ""))
        name = str(getattr(value, "__name__", ""))
        if getattr(sys.modules.get(module), name, None) is not value:
            return None
    return f"{module}.{name}" if module.partition(".")[0] in _IMPLEMENTED_BY_NUMBA else None


def _numba_is_extended() -> bool:
    """Whether an overload from elsewhere exists. Any call or method may then lead to it."""
    overloads = (getattr(each, "_overload_func", None) for each in builtin_registry.functions)
    modules = {each.__module__ for each in overloads if each} - {None}  # numba generates some.
    return not all(module.startswith(("numba.", "envs.jit")) for module in modules)
