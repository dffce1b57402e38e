"""The norm of a pytree: tensors inside dicts, lists and tuples."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

import torch
from torch import Tensor
from torch.linalg import vector_norm

Nest: TypeAlias = "Tensor | Mapping[str, Nest] | Iterable[Nest] | None"


def global_norm(nest: Nest, leading: int = 0) -> Tensor:
    """√Σx² over every tensor, skipping None. The first `leading` axes are kept, one for seeds.

    A pytree without a tensor has the norm 0.
    """
    norms = [vector_norm(t.unsqueeze(-1).flatten(leading), dim=-1) for t in _tensors(nest)]
    if not norms:
        return torch.zeros((), device="cpu")  # A CPU scalar works with any device.
    total: Tensor = vector_norm(torch.stack(norms), dim=0)
    return total


def _tensors(nest: Nest) -> Iterator[Tensor]:
    if isinstance(nest, Tensor):
        yield nest
    elif nest is not None:
        for part in nest.values() if isinstance(nest, Mapping) else nest:
            yield from _tensors(part)
