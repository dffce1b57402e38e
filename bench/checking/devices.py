"""Finds, without a GPU, the tensors that would be left on the CPU if there were one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from algos.parts.nest import tensors_in

MAY_MIX = {"__getitem__", "copy_", "expand_as", "reshape_as", "view_as", "index_put_"}
"""These take CPU tensors beside a GPU's, and give a result where their first argument is."""


class WrongDeviceError(Exception):
    pass


class DeviceWatch(TorchFunctionMode):
    """Follows each tensor that is made without a device, until `.to` gives it one.

    It raises where such a tensor meets another, as a GPU would. Scalars may mix.
    """

    def __init__(self) -> None:
        super().__init__()
        self._on_cpu = WeakSet[torch.UntypedStorage]()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        options, name = dict(kwargs or {}), getattr(func, "__name__", "")
        result = func(*args, **options)
        outputs, inputs = list(tensors_in(result)), list(tensors_in([args, options]))
        if not outputs:
            return result
        if _names_a_device(name, args, options):
            is_moved = isinstance(result, Tensor) and self._is_on_cpu(result)
            return result.clone() if is_moved else result
        if name == "cpu":
            outputs = [result := result.clone()]
        elif not self._stays_on_cpu(name, inputs[:1] if name in MAY_MIX else inputs):
            return result
        self._on_cpu.update(_storage(t) for t in outputs if not t.is_sparse)
        return result

    def _stays_on_cpu(self, name: str, inputs: list[Tensor]) -> bool:
        if all(map(self._is_on_cpu, inputs)):
            return True
        if any(self._is_on_cpu(tensor) and tensor.ndim for tensor in inputs):
            raise WrongDeviceError(f"`{name}` is given a tensor that was made without a device")
        return False

    def _is_on_cpu(self, tensor: Tensor) -> bool:
        return not tensor.is_sparse and _storage(tensor) in self._on_cpu


def _storage(tensor: Tensor) -> torch.UntypedStorage:
    """Under vmap, that of the tensor within."""
    return torch.func.debug_unwrap(tensor).untyped_storage()


def _names_a_device(name: str, args: Sequence[Any], options: dict[str, Any]) -> bool:
    has_target = any(isinstance(arg, torch.device | str | Tensor) for arg in args[1:])
    return options.get("device") is not None or (name in ("to", "type_as") and has_target)
