"""Write an algorithm for one seed in plain PyTorch, and Cohort trains all its seeds at once.

module       what you write, in either form
off_policy   the form that learns from a replay buffer
on_policy    the form that learns from rollouts
agent        the cohort's agent that calls your methods
optimizers   your `torch.optim` optimiser, on every seed's weights
"""

from algos.plain.module import PlainConfig, PlainModule
from algos.plain.off_policy import OffPolicyConfig, OffPolicyModule
from algos.plain.on_policy import OnPolicyConfig, OnPolicyModule

__all__ = [
    "OffPolicyConfig", "OffPolicyModule", "OnPolicyConfig", "OnPolicyModule", "PlainConfig",
    "PlainModule",
]  # fmt: skip
