"""An agent's `build_…` method may return a module with a seed axis, or an ordinary one.

To tell them apart, the method is called again as for a cohort with one more seed. If the first axis
of every trained parameter follows, the module has a seed axis. If no shape changes, it is lifted.
"""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from algos.agent import Agent
from algos.parts.lifting import global_rngs
from algos.parts.lifting.module import Lifted, lift
from algos.parts.nest import map_nest
from algos.parts.spec import ACTION_MASK, Feature, Obs, batch_shape, parts_of
from algos.parts.streams import Streams


def from_hook(
    agent: Agent,
    hook: str,
    *args: Any,
    features: Feature | dict[str, Feature] | None = None,
    outputs: tuple[int, ...] | None = None,
) -> nn.Module:
    """What `agent.<hook>(*args)` builds, with a seed axis.

    A one-seed module takes `features`, by default the observation's, and gives `[B, *outputs, …]`.
    """
    module: nn.Module = getattr(agent, hook)(*args)
    if _has_seed_axis(module, agent, hook, args):
        return module
    if any(value is agent for part in module.modules() for value in vars(part).values()):
        raise ValueError(f"the module from `{hook}` keeps the agent: give it `config` or `spec`")
    lifted = lift(partial(getattr(agent, hook), *args), agent.rng)
    return OneSeedNetwork(lifted, features or agent.spec.obs, outputs, hook)


def prepared(obs: Obs, features: Feature | dict[str, Feature]) -> Obs:
    """An observation as one-seed code gets it: images are floats in [0, 1], like the rest."""
    if isinstance(features, dict):
        return {k: obs[k] if k == ACTION_MASK else prepared(obs[k], features[k]) for k in features}
    return obs.float() * features.scale if features.is_image else obs


class OneSeedNetwork(nn.Module):
    """Gives a lifted module one batch axis, `[B, …]`, whatever leading axes its input has."""

    def __init__(
        self,
        lifted: Lifted,
        features: Feature | dict[str, Feature],
        outputs: tuple[int, ...] | None,
        hook: str,
    ) -> None:
        super().__init__()
        self.lifted, self.features, self.outputs, self.hook = lifted, features, outputs, hook

    def forward(self, obs: Obs, *others: Tensor) -> Tensor:
        batch = batch_shape(obs, self.features)
        inputs = prepared(obs, self.features), *others
        if len(batch) == 2:
            return self._checked(self.lifted(*inputs), batch[1])
        inputs = map_nest(lambda x: x.reshape(len(x), -1, *x.shape[len(batch) :]), inputs)
        y = self._checked(self.lifted(*inputs), batch[1:].numel())
        return y.reshape(*batch, *y.shape[2:])

    def _checked(self, y: Any, rows: int) -> Tensor:
        wanted = (rows, *(self.outputs or ()))
        got = tuple(y.shape[1:]) if isinstance(y, Tensor) else ()
        if self.outputs in ((), (1,)) and got in ((rows,), (rows, 1)):
            return y.reshape(len(y), *wanted)  # type: ignore[no-any-return]
        if self.outputs in ((), (1,)) or got[: len(wanted)] != wanted:
            found = list(got) if isinstance(y, Tensor) else f"a {type(y).__name__}"
            raise ValueError(f"the module from `{self.hook}` must give {list(wanted)}: got {found}")
        return y  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        """How many features it gives, as an encoder."""
        rng, builds = self.lifted.rng, (*self.lifted.builds, self.lifted._shared)
        modules = [
            *self.modules(),
            *(module for build in builds for module in build.root.modules()),
        ]
        modes = [module.training for module in modules]
        blank = {
            key: torch.zeros(len(rng), 2, *part.shape, dtype=part.dtype, device=rng.device)
            for key, part in parts_of(self.features).items()
        }
        with torch.no_grad():
            size = self.eval()(blank.get("", blank)).shape[-1]
        for module, mode in zip(modules, modes, strict=True):  # Some were built in `eval` mode.
            module.training = mode
        return int(size)


def _has_seed_axis(module: nn.Module, agent: Agent, hook: str, args: tuple[Any, ...]) -> bool:
    if not isinstance(module, nn.Module):
        raise TypeError(f"`{hook}` must return an nn.Module: got {type(module).__name__}")
    seeds, shapes = len(agent.rng), _shapes(module)
    packages = {_package(module, name) for name in shapes}
    leads = all(shape[:1] == (seeds,) for shape in shapes.values())
    if leads and packages <= {"algos"}:
        return True
    larger = _shapes_with_one_more_seed(agent, hook, args)
    if larger is None:
        return leads
    fixed = [name for name, shape in shapes.items() if larger.get(name) == shape]
    if leads and not fixed:
        return True
    if larger != shapes:
        name = fixed[0] if fixed else next(n for n in shapes if shapes[n][:1] != (seeds,))
        raise ValueError(
            f"`{hook}` mixes weights for a cohort with weights for one seed, such as `{name}`. "
            "Use one kind throughout, or wrap the ordinary layers with `lift`"
        )
    if not leads or packages == {"torch"}:
        return False
    if any(len(shape) > 2 for shape in shapes.values()):
        return True  # Stacked matrices, whose first axis was worked out before the call.
    if all(isinstance(_owner(module, name), nn.Linear) for name in shapes):
        return False
    raise ValueError(
        f"every weight from `{hook}` has a first axis of {seeds}, the number of seeds, so it may "
        "be for one seed or for all. If for one, return `lift(factory, self.rng)`. If for all, "
        "take that size from `self.spec.seeds`"
    )


def _shapes(module: nn.Module) -> dict[str, torch.Size]:
    return {name: p.shape for name, p in module.named_parameters() if p.requires_grad}


def _owner(module: nn.Module, parameter: str) -> nn.Module:
    return module.get_submodule(parameter.rpartition(".")[0])


def _package(module: nn.Module, parameter: str) -> str:
    """Where the layer that owns a parameter comes from: "algos", "torch", or "" if elsewhere."""
    owner = type(_owner(module, parameter))
    if owner.__module__.startswith("algos.parts."):
        return "algos"
    is_container = issubclass(owner, nn.ParameterList | nn.ParameterDict) or owner is nn.Module
    return "torch" if owner.__module__.startswith("torch.nn.") and not is_container else ""


def _shapes_with_one_more_seed(
    agent: Agent, hook: str, args: tuple[Any, ...]
) -> dict[str, torch.Size] | None:
    """None if the hook relies on something of this cohort's size."""
    seeds, other = len(agent.rng) + 1, copy(agent)
    other.spec, other.rng = (
        replace(agent.spec, seeds=seeds),
        Streams(range(seeds), agent.rng.device),
    )
    with global_rngs.restored(), suppress(Exception):
        return _shapes(getattr(other, hook)(*args))
    return None
