"""Advantage actor-critic (Mnih et al. 2016, "Asynchronous Methods for Deep RL").

After each short rollout, a gradient step on

    −w·A·log π(a|s) + c_v·½(V(s) − R)² − c_H·H(π(·|s)),    w = min(π(a|s) / μ(a|s), 10)

μ is the policy that acted, so w is 1 unless `epochs` reuses a rollout.

Departures from the paper: the environments step synchronously, A and R come from GAE
(`gae_lambda = 1` gives the paper's n-step return), and the optimiser is Adam.
"""

from dataclasses import dataclass

from torch import Tensor

from algos.agent import Metrics, Step
from algos.core.policy_losses import importance_weight, policy_gradient_loss
from algos.core.value_losses import squared_loss
from algos.parts.metrics import seed_means
from algos.parts.on_policy import ActorCriticAgent, ActorCriticConfig, Batch
from algos.parts.settings import Count, Positive


@dataclass(frozen=True)
class Config(ActorCriticConfig):
    rollout_steps: Count = 8  # Steps of each environment between updates.
    epochs: Count = 1  # Gradient steps on each rollout.
    importance_cap: Positive = 10.0  # The cap on the importance weight w.
    one_step_advantage: bool = False  # The actor uses r + γ·V(s′) − V(s), and the critic still R.


class A2C(ActorCriticAgent):
    """Advantage actor-critic."""

    config: Config

    def targets(self, steps: Step, value: Tensor, next_value: Tensor) -> tuple[Tensor, Tensor]:
        advantage, value_target = super().targets(steps, value, next_value)
        if self.config.one_step_advantage:
            advantage = self.advantages(steps, value, next_value, lam=0.0)
        return advantage, value_target

    def update(self, batch: Batch) -> Metrics:
        for _ in range(self.config.epochs):
            loss, metrics = self.loss(batch)
            grad_norm = self.optimizer.minimize(loss)
        return seed_means(**metrics, grad_norm=grad_norm)

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        config = self.config
        policy, value = self.network(batch.obs, batch.memory, batch.first)
        log_prob, entropy = policy.log_prob(batch.action), policy.entropy()
        weight = importance_weight(log_prob - batch.log_prob, config.importance_cap)
        policy_loss = policy_gradient_loss(log_prob, weight * batch.advantage)
        value_loss = squared_loss(value, batch.value_target)
        loss = policy_loss + config.value_coef * value_loss - config.entropy_coef * entropy
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
