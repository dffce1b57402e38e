"""One result of a module's factory, whose parameters can be replaced for a call."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from algos.parts.lifting import attributes
from algos.parts.lifting.layers import transposed
from algos.parts.lifting.vmap import batched
from algos.parts.nest import map_nest
from algos.parts.state import restored, saved_form

_FREEZES = (
    "a method of a lifted module cannot change a parameter's `requires_grad`. To hold a layer "
    "fixed for a time, `.detach()` its output, or give it a loss of its own that returns None. An "
    "optimiser only ever gets the gradient of its own loss"
)
_REPLACES = (
    "a method of a lifted module cannot make, copy or replace a layer or a parameter. Build it in "
    "the constructor, and change it in place, as `load_state_dict` and `reset_parameters` do"
)
_CHANGES = (
    "seed by seed, a method cannot change a parameter in place and also differentiate through it. "
    "Change its `.data`, or change it in a method of its own, such as `after_update`"
)
_PLAINER = {
    "requires_grad flags of leaf": _FREEZES,
    "the deepcopy protocol": _REPLACES,
    "Unbind is a view and its base": _CHANGES,
    "UnbindBackward0 is a view and its base": _CHANGES,  # As torch 2.11 words it.
}
"""What to say in place of an error of torch's that has these words."""


class Build:
    """A module, less the frozen parts that it shares with the other builds."""

    def __init__(self, root: nn.Module, shared: set[int]) -> None:
        self.root = root
        self._identity: list[tuple[int, int, bool]] = []
        self.modules = [module for module in root.modules() if id(module) not in shared]
        self.helpers = [each for each in attributes.helpers(root) if id(each) not in shared]
        self._owners = [*self.modules, *self.helpers]
        self._layers = [module for module in root.modules() if module._parameters]
        self.parameters = {name: p for name, p in root.named_parameters() if id(p) not in shared}
        self._buffers: list[attributes.Place] = [
            (m._buffers, name) for m in self.modules for name, _ in m.named_buffers(recurse=False)
        ]
        own = [(m._parameters, name) for m in self.modules for name in m._parameters]
        lists = [place for module in self.modules for place in attributes.places(module)]
        self._holders: list[tuple[dict[str, Any], str, Any]] = [
            (holder, name, holder[name])
            for holder, name in [*own, *lists]
            if attributes.holds(holder[name], nn.Parameter)
        ]

    @classmethod
    def all_of(cls, modules: Sequence[nn.Module]) -> list["Build"]:
        one, other = ((*m.modules(), *m.parameters(), *attributes.helpers(m)) for m in modules[-2:])
        shared = set(map(id, one)) & set(map(id, other))
        trained = (p for p in modules[0].parameters() if p.requires_grad)
        if id(modules[0]) in shared or any(id(parameter) in shared for parameter in trained):
            raise ValueError(
                "the seeds would share weights: build the module's layers anew at each call"
            )
        layouts = [[(name, p.shape) for name, p in m.named_parameters()] for m in modules]
        if any(layout != layouts[0] for layout in layouts):
            raise ValueError("the module's parameters must have the same shapes for every seed")
        return [cls(module, shared) for module in modules]

    def bind(self, weights: Sequence[Tensor]) -> None:
        """Put these in place of its parameters, wherever it refers to them."""
        new = dict(zip(map(id, self.parameters.values()), weights, strict=True))
        for holder, name, original in self._holders:
            if id(original) in new:
                holder[name] = new[id(original)]
            else:
                holder[name] = tree_map(lambda leaf: new.get(id(leaf), leaf), original)

    def bind_batched(self, weights: list[Tensor]) -> None:
        """`bind` stacked weights, for vmap. They stay bound until one is replaced or frozen."""
        identity = [(id(weight), weight.data_ptr(), weight.requires_grad) for weight in weights]
        if identity != self._identity:
            with torch.enable_grad():
                self.bind([batched(transposed(weight)) for weight in weights])
            self._identity = identity

    def unbind(self) -> None:
        self.bind(list(self.parameters.values()))
        self._identity = []

    def call(self, weights: Sequence[Tensor], method: str, args: Any, kwargs: Any) -> Any:
        self.bind(weights)
        places = [(weight.data, weight.requires_grad) for weight in weights]
        try:
            result = getattr(self.root, method)(*args, **kwargs)
        except RuntimeError as error:
            for sign, message in _PLAINER.items():
                if sign in str(error):
                    raise RuntimeError(message) from error
            raise
        for (place, was_trained), weight in zip(places, weights, strict=True):
            if weight.requires_grad != was_trained:
                raise RuntimeError(_FREEZES)
            if place.data_ptr() != weight.data_ptr():  # It has assigned to `weight.data`.
                place.copy_(weight.data)
        if self._has_new_parameter():  # The next call would drop it.
            raise RuntimeError(_REPLACES)
        return result

    def check_layers(self) -> None:
        """Raises if a call has replaced one: the new one would be neither trained nor saved."""
        layers = [module for module in self.root.modules() if module._parameters]
        if self._has_new_parameter() or layers != self._layers:
            raise RuntimeError(_REPLACES)

    def _has_new_parameter(self) -> bool:
        return any(
            type(holder[name]) is nn.Parameter and holder[name] is not original
            for holder, name, original in self._holders
        )

    def buffers(self) -> list[Tensor]:
        return [holder[name] for holder, name in self._buffers]

    def set_buffers(self, values: Sequence[Tensor]) -> None:
        for (holder, name), value in zip(self._buffers, values, strict=True):
            holder[name] = value

    def attributes(self) -> list[dict[str, Any]]:
        return [attributes.read(module, self._aliases(module)) for module in self._owners]

    def set_attributes(self, states: Sequence[dict[str, Any]]) -> None:
        for module, state in zip(self._owners, states, strict=True):
            attributes.write(module, state)

    def state_dict(self) -> Any:
        """Its attributes, each tensor with a first axis of 1, as that of a cohort of one."""
        return map_nest(
            lambda x: x[None] if isinstance(x, Tensor) else x, saved_form(self.attributes())
        )

    def load_state_dict(self, state: Any, device: torch.device) -> None:
        own = map_nest(lambda x: x[0].to(device) if isinstance(x, Tensor) else x, state)
        self.set_attributes(restored(self.attributes(), own))

    def _aliases(self, module: nn.Module) -> set[str]:
        helpers = {name for name, value in vars(module).items() for h in self.helpers if h is value}
        return helpers | {name for holder, name, _ in self._holders if holder is vars(module)}


def stack_parameters(builds: Sequence[Build]) -> dict[str, nn.Parameter]:
    """Each parameter `[S, …]`, with matrices `transposed`. The builds' own become its rows."""
    found = {}
    for name, first in builds[0].parameters.items():
        rows = [build.parameters[name] for build in builds]
        weight = transposed(torch.stack([row.detach() for row in rows])).contiguous()
        for row, view in zip(rows, transposed(weight), strict=True):
            row.data = view
        found[name] = nn.Parameter(weight, first.requires_grad)
    return found
