"""Recurrent cells on the stacked linear layer. Their memory is one tensor `[S, B, size]`."""

import torch
from torch import Tensor, nn

from algos.parts.gru import gru
from algos.parts.layers import Linear
from algos.parts.streams import Streams


class Cell(nn.Module):
    """What GRU and LSTM share. The first `width` entries of the memory are the cell's output."""

    gates: int
    memories: int

    def __init__(self, inputs: int, width: int, rng: Streams) -> None:
        super().__init__()
        self.from_input = Linear(inputs, self.gates * width, rng, gain=1.0)
        self.from_memory = Linear(width, self.gates * width, rng, gain=1.0)
        self.width, self.size = width, self.memories * width

    def advance(self, drive: Tensor, memory: Tensor) -> Tensor:
        """The next memory, from the input's contribution to the gates."""
        raise NotImplementedError

    def drive(self, x: Tensor) -> Tensor:
        return self.from_input.forward(x)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        return self.advance(self.drive(x), memory)

    def unroll(self, x: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        """The memories `[S, B, T, size]` after each of x `[S, B, T, …]`, wiped before `first`."""
        return self.along(self.drive(x), memory, first)

    def along(self, drives: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        memories = []
        for drive, wipe in zip(drives.unbind(2), first.unbind(2), strict=True):
            memory = self.advance(drive, memory.masked_fill(wipe.unsqueeze(-1), 0.0))
            memories.append(memory)
        return torch.stack(memories, dim=2)

    def output(self, memory: Tensor) -> Tensor:
        return memory[..., : self.width]


class GRU(Cell):
    """`nn.GRUCell` for each seed."""

    gates, memories = 3, 1

    def advance(self, drive: Tensor, memory: Tensor) -> Tensor:
        rows = drive.reshape(len(drive), -1, 1, drive.shape[-1])
        never = torch.zeros(rows.shape[:3], dtype=torch.bool, device=drive.device)
        return self.along(rows, memory.flatten(1, -2), never).view(memory.shape)

    def along(self, drives: Tensor, memory: Tensor, first: Tensor) -> Tensor:
        weight, bias = self.from_memory.parameters()
        return gru(drives, weight, bias, memory, first)


class LSTM(Cell):
    """`nn.LSTMCell` for each seed. The memory is the output and then the cell state."""

    gates, memories = 4, 2

    def advance(self, drive: Tensor, memory: Tensor) -> Tensor:
        output, cell = memory.chunk(2, dim=-1)
        write, keep, new, show = (drive + self.from_memory(output)).chunk(4, dim=-1)
        cell = keep.sigmoid() * cell + write.sigmoid() * new.tanh()
        return torch.cat([show.sigmoid() * cell.tanh(), cell], dim=-1)
