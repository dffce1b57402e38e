"""Networks for a game in which one agent moves for every player."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from algos.core.selfplay import advance_state
from algos.parts.layers import MLP
from algos.parts.recurrent import Cell
from algos.parts.spec import SEAT, Obs, Spec, parts_of
from algos.parts.streams import Streams

BOARD = "board"


def turns(obs: Obs, seats: int, like: Tensor) -> Tensor:
    """`[…, seats]`, true for the player who is to move. `like` has the shape `[…]`."""
    if seats == 1:
        return torch.ones_like(like, dtype=torch.bool).unsqueeze(-1)
    return functional.one_hot(obs[SEAT][..., 0], seats).bool()


class MoveEncoder(nn.Module):
    """Features of each move, from the cells around the one that it fills. All share one network.

    So a threat that was learned in one place is seen in every other. The observation's `board` has
    three planes: the mover's stones, the other's, and the cells that can be played.
    """

    offsets: Tensor

    def __init__(self, spec: Spec, hidden: Sequence[int], features: int, rng: Streams) -> None:
        super().__init__()
        self.reach, self.falls = spec.hints["line"] - 1, spec.hints["falls"]
        rows, columns = (side + 2 * self.reach for side in parts_of(spec.obs)[BOARD].shape[1:])
        padded = torch.arange(3 * rows * columns, device=spec.device).view(3, rows, columns)
        around = padded[:, : 2 * self.reach + 1, : 2 * self.reach + 1].flatten()
        self.register_buffer("offsets", around, persistent=False)
        self.mlp = MLP(len(around), hidden, features, rng, "relu", output_gain=1.0)
        self.size = spec.actions.choices[0] * features

    def forward(self, obs: Obs) -> Tensor:
        board = obs[BOARD]
        stones, playable = board.split([2, 1], dim=-3)
        planes = torch.cat([stones, 1 - stones.amax(-3, keepdim=True)], dim=-3)
        padded = functional.pad(planes, [self.reach] * 4)  # Beyond the edge, all planes are 0.
        row, column = (torch.arange(side, device=board.device) for side in board.shape[-2:])
        corners = row.unsqueeze(-1) * padded.shape[-1] + column
        corners = (corners * playable[..., 0, :, :]).sum(-2) if self.falls else corners.flatten()
        cells = (corners.unsqueeze(-1) + self.offsets).expand(*board.shape[:-3], -1, -1)
        patches = padded.flatten(-3).gather(-1, cells.flatten(-2)).view(cells.shape)
        return self.mlp.forward(patches.float()).flatten(-2)


class SeatedEncoder(nn.Module):
    """Another encoder's features, and then whose turn it is, one-hot."""

    def __init__(self, encoder: nn.Module, seats: int) -> None:
        super().__init__()
        self.encoder, self.seats, self.size = encoder, seats, cast(int, encoder.size) + seats

    def forward(self, obs: Obs) -> Tensor:
        features = self.encoder(obs)
        return torch.cat([features, turns(obs, self.seats, features[..., 0])], dim=-1)


class SeatedCell(Cell):
    """A memory for each player, updated only on that player's turns. Its input ends in `turns`.

    The memory is the mover's, and then every player's.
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
