"""Runs one seed's code on all seeds' tensors at once.

A *stacked* tensor is `[S, …]`. A *batched* one wraps it, and looks like one seed's. This is
`torch.func.vmap` taken apart, so that weights stay wrapped between calls, and so that a function
can step out of it into a compiled kernel. The code runs eagerly: numbers and branches stay live.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch._C import _functorch as functorch
from torch.overrides import TorchFunctionMode

from algos.parts.lifting import global_rngs
from algos.parts.nest import map_nest
from algos.parts.streams import Streams

Rule: TypeAlias = Callable[..., Any]
"""Takes the RNGs and a torch function's arguments, stacked, and gives its result, stacked."""

_LEVEL = 1

# It asks the user to report each operation that vmap loops over. The loop is right, and brief.
functorch._set_vmap_fallback_warning_enabled(False)  # type: ignore[attr-defined]


def batched(value: Any) -> Any:
    return functorch._add_batch_dim(value, 0, _LEVEL) if isinstance(value, Tensor) else value


def stacked(value: Any, seeds: int) -> Any:
    """A tensor that is not batched is the same for every seed."""
    if not isinstance(value, Tensor):
        return value
    if functorch.maybe_get_bdim(value) == 0:
        return functorch.get_unwrapped(value)
    return functorch._remove_batch_dim(value, _LEVEL, seeds, 0)


def on_stacked(
    function: Callable[[Tensor, list[Tensor]], Tensor], x: Tensor, weights: list[Tensor]
) -> Any:
    """What a rule does, with less overhead, for a function of an input and batched weights."""
    if functorch.maybe_current_level() != _LEVEL or not all(
        map(functorch.is_batchedtensor, weights)
    ):
        return NotImplemented
    transform = functorch.pop_dynamic_layer_stack()
    try:
        with torch._C.DisableTorchFunction():
            weights = list(map(functorch.get_unwrapped, weights))
            return batched(function(stacked(x, weights[0].shape[0]), weights))
    finally:
        functorch.push_dynamic_layer_stack(transform)


def seed_by_seed(function: Callable[..., Any]) -> Rule:
    """The rule that calls a function once for each seed."""

    def rule(rng: Streams, *args: Any, **kwargs: Any) -> Any:
        rows = map_nest(lambda x: _Rows(x) if isinstance(x, Tensor) else x, (args, kwargs))
        results = []
        with global_rngs.restored():
            for row, seed in enumerate(global_rngs.draw_seeds(rng)):
                global_rngs.seed_all(seed)
                own, named = map_nest(lambda x: x[row] if isinstance(x, _Rows) else x, rows)  # noqa: B023
                results.append(function(*own, **named))
        return map_nest(lambda *parts: torch.stack(parts), *results)

    return rule


class _Rows:
    """A stacked tensor's rows, from one `unbind`: indexing costs S times more to differentiate."""

    def __init__(self, tensor: Tensor) -> None:
        self._rows = tensor.unbind()

    def __getitem__(self, row: int) -> Tensor:
        return self._rows[row]


class Vmap(TorchFunctionMode):
    """Within it, torch functions work on batched tensors, and those in `rules` by their rule.

    A random function without a rule raises, as does whatever reads a tensor's value into Python.
    """

    def __init__(self, rng: Streams, rules: Mapping[Any, Rule]) -> None:
        super().__init__()
        self._rng, self._rules = rng, rules

    def __enter__(self) -> None:
        functorch._vmap_increment_nesting(len(self._rng), "error")
        super().__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)  # type: ignore[no-untyped-call]
        functorch._vmap_decrement_nesting()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        rule, kwargs = self._rules.get(func), kwargs or {}
        if rule is None or functorch.maybe_current_level() != _LEVEL:
            return func(*args, **kwargs)
        seeds, transform = len(self._rng), functorch.pop_dynamic_layer_stack()
        try:
            unwrapped = partial(stacked, seeds=seeds)
            named = kwargs and map_nest(unwrapped, kwargs)
            result = rule(self._rng, *map_nest(unwrapped, args), **named)
        finally:
            functorch.push_dynamic_layer_stack(transform)
        return func(*args, **kwargs) if result is NotImplemented else map_nest(batched, result)
