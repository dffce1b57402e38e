"""The rollout buffer of on-policy algorithms: the steps since the last update."""

from collections.abc import Iterator

import torch
from torch import Tensor

from algos.parts.clock import timed
from algos.parts.nest import Nest, map_nest, tensors_in
from algos.parts.spec import Step
from algos.parts.state import Stateful
from algos.parts.streams import Streams


class Rollout(Stateful):
    """Gathers steps until it has `length` of them for each environment."""

    training_only = True

    def __init__(self, length: int) -> None:
        self.length = length
        self.steps: list[Step] = []

    @property
    def full(self) -> bool:
        return len(self.steps) >= self.length

    def add(self, step: Step) -> None:
        self.steps.append(step)

    @timed("replay")
    def take(self) -> Step:
        """Return the steps as one `Step` of tensors `[S, N, T, …]`, and start again."""
        steps = map_nest(lambda *parts: torch.stack(parts, dim=2), *self.steps)
        self.steps = []
        # An episode that a resume broke off counts as truncated.
        steps.truncated[..., :-1] |= steps.first[..., 1:] & ~steps.terminated[..., :-1]
        return steps


def require_minibatches(count: int, items: int) -> None:
    """For a `Config` to refuse more minibatches than a rollout has items."""
    if count > items:
        raise ValueError(f"minibatches is {count}, but a rollout fills at most {items}")


def minibatches(batch: Nest, count: int, rng: Streams) -> Iterator[Nest]:
    """Split tensors `[S, B, …]` into `count` near-equal parts, in each seed's own random order."""
    seeds, size = next(tensors_in(batch)).shape[:2]
    rows = rng.permutation(size) + size * torch.arange(seeds, device=rng.device).unsqueeze(1)
    for part in rows.tensor_split(count, dim=1):
        yield take_rows(batch, part)


@timed("replay")
def take_rows(batch: Nest, rows: Tensor) -> Nest:
    """From tensors `[S, B, …]`, the entries at `rows` `[S, …]`, which count through S·B."""
    index = rows.numpy() if rows.is_cpu else None

    def take(tensor: Tensor) -> Tensor:
        if index is None or tensor.requires_grad:
            return tensor.flatten(0, 1)[rows]
        # numpy copies short rows several times faster than torch does.
        return torch.from_numpy(tensor.numpy().reshape(-1, *tensor.shape[2:]).take(index, axis=0))

    return map_nest(take, batch)
