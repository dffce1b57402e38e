"""A2C without observations: one learned distribution over actions, the same in every state.

Its score is what a task allows without observing it. It still respects action masks. It is
evaluated on sampled actions, since the best blind policy is often a mixture.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from algos import a2c
from algos.agent import Obs, Spec
from algos.parts.settings import Positive, Widths
from algos.parts.spec import batch_shape


@dataclass(frozen=True)
class Config(a2c.Config):
    hidden: Widths = ()  # Layer widths. Without an input, none is needed.
    lr: Positive = 1e-2  # Adam's learning rate.
    eval_greedy: bool = False  # Evaluate the best action, not a sampled one.


class Blindfold(nn.Module):
    """Encodes every observation as the number 1."""

    size = 1

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec

    def forward(self, obs: Obs) -> Tensor:
        return torch.ones(*batch_shape(obs, self.spec.obs), 1, device=self.spec.device)


class Blind(a2c.A2C):
    """A learned policy that ignores the observation."""

    config: Config
    perception = "nothing"

    def build_encoder(self) -> nn.Module:
        return Blindfold(self.spec)
