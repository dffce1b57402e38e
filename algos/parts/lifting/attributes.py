"""A module's state other than its parameters: buffers, and attributes that can be saved."""

import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map

from algos.parts.state import is_state

Place: TypeAlias = tuple[dict[str, Any], str]
"""A module's dict of attributes, buffers or parameters, and a name in it."""

_OF_EVERY_MODULE = frozenset(vars(nn.Module()))
_MUTABLE = (Tensor, list, dict, deque, np.ndarray)
_LIBRARIES = sys.stdlib_module_names | {"torch", "numpy"}


def helpers(module: nn.Module) -> list[Any]:
    """The user's plain objects among its attributes, such as running statistics.

    Their attributes are state, as the module's are.
    """
    found: dict[int, Any] = {}
    pending: list[Any] = list(module.modules())
    while pending:
        for value in vars(pending.pop()).values():
            if id(value) not in found and _is_helper(value):
                found[id(value)] = value
                pending.append(value)
    return list(found.values())


def _is_helper(value: Any) -> bool:
    if isinstance(value, nn.Module | Tensor | type) or not hasattr(value, "__dict__"):
        return False
    is_users = type(value).__module__.partition(".")[0] not in _LIBRARIES
    return is_users and (not is_state(value) or is_state(vars(value)))


def _buffers(module: Any) -> dict[str, Any]:
    return module._buffers if isinstance(module, nn.Module) else {}


def places(module: nn.Module) -> Iterator[Place]:
    buffers = _buffers(module)
    yield from ((buffers, name) for name in buffers)
    yield from ((vars(module), name) for name in vars(module) if name not in _OF_EVERY_MODULE)


def holds(value: Any, kind: type) -> bool:
    return any(isinstance(leaf, kind) for leaf in tree_leaves(value))


def read(module: nn.Module, aliases: set[str]) -> dict[str, Any]:
    """Its state by name. `aliases` are attributes that refer to its parameters or helpers."""
    found = ((name, holder[name]) for holder, name in places(module) if name not in aliases)
    return {name: value for name, value in found if is_state(value) and not holds(value, nn.Module)}


def write(module: nn.Module, state: dict[str, Any]) -> None:
    for name, value in state.items():
        (module._buffers if name in _buffers(module) else vars(module))[name] = value


def copied(function: Callable[..., Tensor], state: Any, *others: Any) -> Any:
    """A copy of a state, with `function` of each tensor and its counterparts in `others`."""

    def leaf(value: Any, *rest: Any) -> Any:
        return function(value, *rest) if isinstance(value, Tensor) else deepcopy(value)

    return tree_map(leaf, state, *others)


def snapshot(modules: Sequence[nn.Module], clone: Callable[[Tensor], Tensor]) -> Callable[[], None]:
    """A function that puts their attributes and buffers back as they are now."""
    kept = []
    for module in modules:
        buffers = _buffers(module)
        kept += [(vars(module), dict(vars(module))), (buffers, dict(buffers))]
        for holder, name in places(module):
            if isinstance(value := holder[name], _MUTABLE) and is_state(value):
                copy = value if holds(value, nn.Module) else copied(clone, value)
                kept[-1 if holder is buffers else -2][1][name] = copy

    def restore() -> None:
        for holder, before in kept:
            holder.clear()
            holder.update(before)

    return restore


def difference(one: nn.Module, other: nn.Module) -> str | None:
    """An attribute, other than a tensor, that makes two builds of a module behave differently."""
    seen = {(id(a), id(b)) for a, b in zip(one.modules(), other.modules(), strict=True)}
    for a, b in zip(one.modules(), other.modules(), strict=True):
        if not _alike(type(a), type(b), seen):
            return type(a).__name__
        for name in dict.fromkeys([*vars(a), *vars(b)]):
            pair = [vars(module).get(name) for module in (a, b)]
            if "_hooks" in name and name in _OF_EVERY_MODULE:  # Their keys are serial numbers.
                pair = [list((hooks or {}).values()) for hooks in pair]
            elif name in ("_parameters", "_buffers") or all(map(is_state, pair)):
                pair = [tree_map(_shape_of, value) for value in pair]
            if not _alike(pair[0], pair[1], seen):
                return f"{type(a).__name__}.{name}"
    return None


def _shape_of(value: Any) -> Any:
    return (tuple(value.shape), value.dtype) if isinstance(value, Tensor) else value


def _alike(a: Any, b: Any, seen: set[tuple[int, int]]) -> bool:
    if a is b or (id(a), id(b)) in seen:
        return True
    if type(a).__qualname__ != type(b).__qualname__:
        return False
    if isinstance(a, nn.Parameter):
        raise ValueError(
            "a function or an object, such as an optimiser, holds on to a parameter, which lifting "
            "replaces. Read it from its module at each call, and keep optimisers out of the module"
        )
    if isinstance(a, Tensor | np.ndarray):
        return torch.equal(a, b) if isinstance(a, Tensor) else np.array_equal(a, b)
    these, those = _parts(a), _parts(b)
    if these is None or those is None:
        return bool(a == b)
    if not isinstance(a, list | tuple | dict):  # Those may be temporary, and their ids reused.
        seen.add((id(a), id(b)))
    return len(these) == len(those) and all(map(partial(_alike, seen=seen), these, those))


def _parts(value: Any) -> list[Any] | None:
    match value:
        case list() | tuple() | deque():
            return list(value)
        case dict():
            return [*value, *value.values()]
        case FunctionType():
            return [value.__code__, value.__closure__, value.__defaults__, value.__kwdefaults__]
        case MethodType():
            return [value.__func__, value.__self__]
        case partial():
            return [value.func, value.args, value.keywords]
        case CellType():
            return [value.cell_contents]
        case weakref.ref():
            return [value() if isinstance(value(), nn.Module) else None]
        case type():
            own = (part for name, part in vars(value).items() if name not in _OF_EVERY_CLASS)
            return [value.__qualname__, value.__bases__, *own]
        case property():
            return [value.fget]
    return [type(value), vars(value)] if hasattr(value, "__dict__") else None


_OF_EVERY_CLASS = ("__dict__", "__weakref__", "_abc_impl")
