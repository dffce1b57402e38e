"""Networks for a game in which one agent takes every seat."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from algos.core.selfplay import advance_state
from algos.parts.encoders import NATURE_SIDE, Encoder
from algos.parts.layers import HIDDEN_GAIN, Linear
from algos.parts.recurrent import Cell
from algos.parts.spec import ACTION_MASK, SEAT, Feature, Obs, Spec, parts_of
from algos.parts.streams import Streams


def turns(obs: Obs, seats: int, like: Tensor) -> Tensor:
    """`[…, seats]`, true for the seat that is to move. `like` has the shape `[…]`."""
    if seats == 1:
        return torch.ones_like(like, dtype=torch.bool).unsqueeze(-1)
    return functional.one_hot(obs[SEAT][..., 0], seats).bool()


class BoardEncoder(nn.Module):
    """A convolution whose filters can span a whole line of a board."""

    def __init__(self, feature: Feature, kernel: int, filters: int, rng: Streams) -> None:
        super().__init__()
        channels, height, width = feature.shape
        self.kernel, self.scale = min(kernel, height, width), feature.scale
        self.filters = Linear(channels * self.kernel**2, filters, rng, "relu", HIDDEN_GAIN)
        self.size = filters * (height - self.kernel + 1) * (width - self.kernel + 1)

    def forward(self, image: Tensor) -> Tensor:
        patches = image.unfold(-2, self.kernel, 1).unfold(-2, self.kernel, 1).movedim(-5, -3)
        return self.filters.forward(self.scale * patches.flatten(-3)).flatten(-3)


class SeatedEncoder(nn.Module):
    """One shared layer on the observation, and then whose turn it is, one-hot."""

    def __init__(self, spec: Spec, kernel: int, filters: int, width: int, rng: Streams) -> None:
        super().__init__()
        self.seats, self.size = spec.seats, width + spec.seats
        seen = {k: f for k, f in parts_of(spec.obs).items() if k not in (ACTION_MASK, SEAT)}
        self.keys = list(seen)
        parts = [
            BoardEncoder(feature, kernel, filters, rng)
            if feature.is_image and min(feature.shape[1:]) < NATURE_SIDE
            else Encoder(feature, rng, HIDDEN_GAIN)
            for feature in seen.values()
        ]
        self.parts = nn.ModuleList(parts)
        self.trunk = Linear(sum(part.size for part in parts), width, rng, "relu", HIDDEN_GAIN)

    def forward(self, obs: Obs) -> Tensor:
        encoded = [
            part(parts_of(obs)[key]) for key, part in zip(self.keys, self.parts, strict=True)
        ]
        features = self.trunk(encoded[0] if len(encoded) == 1 else torch.cat(encoded, dim=-1))
        return torch.cat([features, turns(obs, self.seats, features[..., 0])], dim=-1)


class SeatedCell(Cell):
    """A memory for each seat, which moves on only at that seat's turns. Its input ends in `turns`.

    The memory is the mover's, and then every seat's.
    """

    def __init__(self, cell: Cell, seats: int) -> None:
        nn.Module.__init__(self)
        self.cell, self.seats = cell, seats
        self.width, self.size = cell.width, (1 + seats) * cell.size

    def drive(self, x: Tensor) -> Tensor:
        return torch.cat([self.cell.drive(x), x[..., -self.seats :]], dim=-1)

    def advance(self, drive: Tensor, memory: Tensor) -> Tensor:
        drive, turn = drive.tensor_split([-self.seats], dim=-1)
        memories = memory.unflatten(-1, (1 + self.seats, -1))[..., 1:, :]
        own = self.cell.advance(drive, (memories * turn.unsqueeze(-1)).sum(-2)).unsqueeze(-2)
        return torch.cat([own, advance_state(memories, own, turn > 0)], dim=-2).flatten(-2)
