"""PPO with a common bug, which slows its learning and does not stop it."""

import torch
from torch import Tensor

from algos.agent import Step
from algos.ppo import PPO


class EndlessGAE(PPO):
    """Its advantages run on across the ends of episodes."""

    name = "ppo-endless-gae"

    def targets(self, steps: Step, value: Tensor, next_value: Tensor) -> tuple[Tensor, Tensor]:
        never = torch.zeros_like(steps.terminated)
        return super().targets(steps._replace(terminated=never, truncated=never), value, next_value)
