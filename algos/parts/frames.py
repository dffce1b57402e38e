"""The replay buffer's storage for stacked frames, which keeps each frame once.

A stack is replaced by one number: where its frames begin. Frames are shared only when they compare
equal, so nothing is lost, whatever pads a stack and wherever an episode breaks off.
"""

import torch
from torch import Tensor

from algos.parts.spec import Feature, Obs, Spec
from algos.parts.state import Stateful

SPARE = 1.25
"""Room for frames, per step. The start of an episode takes a whole stack more."""


class FrameStore(Stateful):
    """Packs the stacks in the observations of the latest `steps` steps. Other parts pass as is."""

    def __init__(self, spec: Spec, steps: int) -> None:
        features = spec.obs if isinstance(spec.obs, dict) else {"": spec.obs}
        self.rings = {
            key: FrameBuffer(feature, spec, steps)
            for key, feature in features.items()
            if feature.frames > 1
        }

    def pack(self, obs: Obs, next_obs: Obs) -> tuple[Obs, Obs]:
        if "" in self.rings:
            return self.rings[""].add(obs, next_obs)
        for key, buffer in self.rings.items():
            start, next_start = buffer.add(obs[key], next_obs[key])
            obs, next_obs = obs | {key: start}, next_obs | {key: next_start}
        return obs, next_obs

    def unpack(self, obs: Obs) -> Obs:
        if "" in self.rings:
            return self.rings[""].stacks(obs)
        for key, buffer in self.rings.items():
            obs = obs | {key: buffer.stacks(obs[key])}
        return obs


class FrameBuffer(Stateful):
    """A circular buffer of frames for each of C environments. Frame t of c is at t·C + c."""

    not_state = ("feature", "_window")

    def __init__(self, feature: Feature, spec: Spec, steps: int) -> None:
        self.feature, self.copies, self.added = feature, spec.seeds * spec.num_envs, 0
        self._window = self.copies * torch.arange(feature.frames, device=spec.device)
        self.head = torch.arange(self.copies, device=spec.device)
        """The address of each environment's next frame."""
        self.starts = self.head.repeat(steps, 1)
        """For each step that is kept, the address of its oldest frame."""
        self.frames = torch.zeros(0, dtype=feature.dtype, device=spec.device)

    def add(self, obs: Tensor, next_obs: Tensor) -> tuple[Tensor, Tensor]:
        """Keep one step's stacks `[S, N, …]`, and give their addresses `[S, N]`."""
        depth, span = self.feature.frames, self.feature.frames * self.copies
        now, then = (stack.reshape(self.copies, depth, -1) for stack in (obs, next_obs))
        self._make_room(now.shape[-1])

        goes_on = _equal(now, self._read(self.head - span)) & (self.added > 0)
        self._append(now, ~goes_on)
        start = self.starts[self.added % len(self.starts)] = self.head - span

        has_slid = _equal(now[:, 1:], then[:, :-1])
        self._append(then[:, :-1], ~has_slid)
        self._append(then[:, -1:], torch.ones_like(has_slid))
        self.added += 1
        return start.view(obs.shape[:2]), (self.head - span).view(obs.shape[:2])

    def stacks(self, starts: Tensor) -> Tensor:
        return self._read(starts).view(*starts.shape, *self.feature.shape)

    def _read(self, starts: Tensor) -> Tensor:
        rows = (starts.unsqueeze(-1) + self._window) % len(self.frames)
        return self.frames.index_select(0, rows.flatten()).view(*rows.shape, -1)

    def _append(self, frames: Tensor, where: Tensor) -> None:
        if where.any():
            count = frames.shape[1]
            rows = (self.head[where].unsqueeze(-1) + self._window[:count]) % len(self.frames)
            self.frames[rows] = frames[where]
            self.head = self.head + count * self.copies * where

    def _make_room(self, frame_size: int) -> None:
        """Grow, if two more stacks could overwrite a frame that is still in use."""
        oldest = self.starts[self.added % len(self.starts)]
        needed = int((self.head - oldest).max()) // self.copies + 2 * self.feature.frames
        room = len(self.frames) // self.copies
        if needed <= room:
            return
        wanted = int(SPARE * max(needed, len(self.starts) + 3 * self.feature.frames))
        grown = self.frames.new_zeros(wanted * self.copies, frame_size)
        for head in self.head if room else ():
            kept = head - self.copies * torch.arange(1, room + 1, device=head.device)
            grown[kept % len(grown)] = self.frames[kept % len(self.frames)]
        self.frames = grown


def _equal(a: Tensor, b: Tensor) -> Tensor:
    """`[C]`, from frames `[C, K, size]`."""
    return (a == b).flatten(1).all(dim=1)
