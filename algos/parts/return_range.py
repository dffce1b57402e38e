"""The lowest and the highest discounted return that followed any step of training."""

import torch
from torch import Tensor

from algos.core.returns import discounted_sum
from algos.parts.spec import Spec, Step
from algos.parts.state import Stateful

WINDOW = 512
"""Steps of each environment that are kept, and then summed at once."""


class ReturnRange(Stateful):
    """Where the window cuts an episode, the rest is taken to be worth between `low` and `high`.

    So an extreme lies outside those two only if some whole return does.
    """

    not_state = ("gamma", "low", "high")
    training_only = True

    def __init__(self, spec: Spec, gamma: float, low: float, high: float) -> None:
        self.gamma, self.low, self.high = gamma, low, high
        self.reward = torch.zeros(spec.seeds, spec.num_envs, WINDOW, device=spec.device)
        self.terminated = torch.zeros_like(self.reward, dtype=torch.bool)
        self.first = torch.zeros_like(self.terminated)
        self.lowest = torch.full_like(self.reward[:, 0, 0], high)
        self.highest = torch.full_like(self.lowest, low)
        self.filled = 0

    def add(self, step: Step) -> None:
        if self.filled == WINDOW:
            (self.lowest, self.highest), self.filled = self._by_seed(), 0
        self.reward[..., self.filled] = step.reward
        self.terminated[..., self.filled] = step.terminated
        self.first[..., self.filled] = step.first
        self.filled += 1

    def extremes(self) -> tuple[float, float]:
        """Over all seeds."""
        lowest, highest = self._by_seed() if self.filled else (self.lowest, self.highest)
        return float(lowest.min()), float(highest.max())

    def _by_seed(self) -> tuple[Tensor, Tensor]:
        reward, terminated, first = (
            part[..., : self.filled] for part in (self.reward, self.terminated, self.first)
        )
        broken_off = torch.nn.functional.pad(first[..., 1:], (0, 1)) & ~terminated
        discounts = self.gamma * ~(terminated | broken_off)
        # After a time limit nothing more is earned, as far as the bounds allow that.
        terms = reward + self.gamma * min(max(0.0, self.low), self.high) * broken_off
        terms = torch.stack([terms, terms])
        terms[0, ..., -1] += discounts[..., -1] * self.high
        terms[1, ..., -1] += discounts[..., -1] * self.low
        at_most, at_least = discounted_sum(terms, discounts).flatten(2)
        return self.lowest.minimum(at_most.amin(1)), self.highest.maximum(at_least.amax(1))
