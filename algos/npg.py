"""Natural policy gradient (Kakade 2001, "A Natural Policy Gradient").

After each rollout, conjugate gradients solve

    (F + damping·I)·x = g

where g is the gradient of mean(ρ·A), and F the Hessian of the exact mean KL from the policy that
acted. The policy moves by a fixed multiple of x. The critic is then fitted by Adam.

Departures from the paper: advantages come from GAE and are standardised, and F is never formed.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from algos.agent import Metrics
from algos.core.policy_losses import standardize
from algos.core.trust_region import conjugate_gradient
from algos.core.value_losses import squared_loss
from algos.parts.distribution import ActionDistribution
from algos.parts.metrics import seed_means
from algos.parts.on_policy import ActorCriticAgent, ActorCriticConfig, Batch
from algos.parts.rollout import minibatches, require_minibatches
from algos.parts.settings import Count, NonNegative, Positive
from algos.parts.weights import assign, flatten


@dataclass(frozen=True)
class NaturalConfig(ActorCriticConfig):
    rollout_steps: Count = 128  # Steps of each environment between updates.
    entropy_coef: NonNegative = 0.0  # Weight of the entropy bonus.
    damping: Positive = 0.1  # Added to the diagonal of F.
    cg_iterations: Count = 10  # Of conjugate gradients.
    lr: Positive = 3e-3  # Adam's learning rate, for the critic.
    epochs: Count = 4  # Epochs of the critic over each rollout.
    minibatches: Count = 4  # Its gradient steps in each epoch.

    def __post_init__(self) -> None:
        require_minibatches(self.minibatches, self.rollout_items)


@dataclass(frozen=True)
class Config(NaturalConfig):
    step_size: Positive = 0.3  # The multiple of the natural gradient that is taken.


class NaturalAgent(ActorCriticAgent):
    """All of the method but the length of its step."""

    config: NaturalConfig

    def trained_by_adam(self) -> list[Tensor]:
        return list(self.network.critic.parameters())

    @property
    def policy_weights(self) -> list[Tensor]:
        """The encoder and the cell are the policy's: the critic only reads their features."""
        named = self.network.named_parameters()
        return [w for name, w in named if w.requires_grad and not name.startswith("critic.")]

    def step_policy(self, direction: Tensor, curvature: Tensor, judge: "Judge") -> None:
        """Move along x `[S, P]`, given xᵀFx `[S]`."""
        raise NotImplementedError

    def update(self, batch: Batch) -> Metrics:
        config, weights = self.config, self.policy_weights
        judge = Judge(self, batch)
        gain, kl = judge()
        gradient = flatten(torch.autograd.grad(gain.sum(), weights, retain_graph=True))
        kl_gradient = flatten(torch.autograd.grad(kl.sum(), weights, create_graph=True))

        def fisher_times(vector: Tensor) -> Tensor:
            product = torch.autograd.grad((kl_gradient * vector).sum(), weights, retain_graph=True)
            return flatten(product) + config.damping * vector

        direction = conjugate_gradient(fisher_times, gradient, config.cg_iterations)
        curvature = (direction * fisher_times(direction)).sum(1)
        with torch.no_grad():
            self.step_policy(direction, curvature, judge)
            new_gain, kl = judge()
        value_loss = self.fit_critic(batch)
        entropy = judge.old.entropy()
        return seed_means(kl=kl, gain=new_gain - gain, entropy=entropy, value_loss=value_loss)

    def fit_critic(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            features, _ = self.network.unroll(batch.obs, batch.memory, batch.first)
        examples = features, batch.value_target
        for _ in range(self.config.epochs):
            for inputs, target in minibatches(examples, self.config.minibatches, self.rng):
                loss = squared_loss(self.network.value(inputs), target)
                self.optimizer.minimize(self.config.value_coef * loss)
        return loss


class Judge:
    """Compares the policy as it is with the one that gathered a batch."""

    def __init__(self, agent: NaturalAgent, batch: Batch) -> None:
        self.agent, self.batch = agent, batch
        self.advantage = standardize(batch.advantage.flatten(1))
        with torch.no_grad():
            self.old = self.present_policy()

    def present_policy(self) -> ActionDistribution:
        network, batch = self.agent.network, self.batch
        features, _ = network.unroll(batch.obs, batch.memory, batch.first)
        return network.actor.forward(features, batch.obs)

    def __call__(self) -> tuple[Tensor, Tensor]:
        """The surrogate gain and the mean KL, each `[S]`."""
        policy = self.present_policy()
        ratio = (policy.log_prob(self.batch.action) - self.batch.log_prob).exp().flatten(1)
        bonus = self.agent.config.entropy_coef * policy.entropy().flatten(1)
        return (ratio * self.advantage + bonus).mean(1), self.old.kl(policy).flatten(1).mean(1)


class NPG(NaturalAgent):
    """The natural policy gradient."""

    config: Config

    def step_policy(self, direction: Tensor, curvature: Tensor, judge: Judge) -> None:
        weights = self.policy_weights
        assign(weights, flatten(weights) + self.config.step_size * direction)
