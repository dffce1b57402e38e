"""Proximal policy optimisation (Schulman et al. 2017).

After each rollout, several epochs of minibatch steps on

    −min(ρ·A, clip(ρ, 1 ± ε)·A) + c_v·½(V(s) − R)² − c_H·H(π(·|s)),    ρ = π(a|s) / π_old(a|s)

Departures from the paper, all common practice: advantages are standardised within a minibatch,
the gradient is clipped, and the value loss may be clipped too. A time limit bootstraps.
"""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor

from algos.agent import Metrics
from algos.core.policy_losses import approximate_kl, clipped_surrogate_loss, standardize
from algos.core.value_losses import clipped_value_loss, squared_loss
from algos.parts.metrics import seed_means
from algos.parts.on_policy import ActorCriticAgent, ActorCriticConfig, Batch
from algos.parts.rollout import minibatches, require_minibatches
from algos.parts.settings import Between, Count, Positive


@dataclass(frozen=True)
class Config(ActorCriticConfig):
    rollout_steps: Count = 64  # Steps of each environment between updates.
    epochs: Annotated[Count, Between(2, 10)] = 4  # Epochs over each rollout.
    minibatches: Count = 4  # Gradient steps in each epoch.
    clip: Annotated[Positive, Between(0.1, 0.4)] = 0.2  # ε, how far the probability ratio may move.
    clip_value: bool = False  # Hold the value within ε of its old prediction too.
    normalize_advantage: bool = True  # Standardise advantages within each minibatch.

    def __post_init__(self) -> None:
        require_minibatches(self.minibatches, self.rollout_items)


class PPO(ActorCriticAgent):
    """Proximal policy optimisation."""

    config: Config

    def update(self, batch: Batch) -> Metrics:
        for _ in range(self.config.epochs):
            for minibatch in minibatches(batch, self.config.minibatches, self.rng):
                loss, metrics = self.loss(minibatch)
                grad_norm = self.optimizer.minimize(loss)
        kl = approximate_kl(metrics.pop("log_ratio"))
        return seed_means(**metrics, kl=kl, grad_norm=grad_norm)

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        config = self.config
        policy, value = self.network(batch.obs, batch.memory, batch.first)

        advantage = batch.advantage
        if config.normalize_advantage:
            advantage = standardize(advantage.flatten(1)).view_as(advantage)
        log_ratio = policy.log_prob(batch.action) - batch.log_prob
        policy_loss = clipped_surrogate_loss(log_ratio, advantage, config.clip)

        if config.clip_value:
            value_loss = clipped_value_loss(value, batch.value, batch.value_target, config.clip)
        else:
            value_loss = squared_loss(value, batch.value_target)

        entropy = policy.entropy()
        loss = policy_loss + config.value_coef * value_loss - config.entropy_coef * entropy
        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "log_ratio": log_ratio,
        }
