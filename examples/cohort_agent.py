"""A cohort agent: PPO with a KL penalty in its loss. All the seeds train at once.

python -m bench run --algo examples/cohort_agent.py:PenalizedPPO --env cartpole
"""

from dataclasses import dataclass

from torch import Tensor

from algos import ppo
from algos.parts.on_policy import Batch


@dataclass(frozen=True)
class Config(ppo.Config):
    kl_coef: float = 0.5  # Weight of the penalty.


class PenalizedPPO(ppo.PPO):
    """PPO with a penalty on the KL from the policy that acted."""

    name = "penalized-ppo"
    config: Config

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        loss, metrics = super().loss(batch)
        log_ratio = metrics["log_ratio"]
        # Everything is [S, B], and stays so: a mean over S would mix the seeds.
        return loss + self.config.kl_coef * (log_ratio.expm1() - log_ratio), metrics
