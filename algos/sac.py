"""Soft actor-critic (Haarnoja et al. 2018, "Soft Actor-Critic Algorithms and Applications").

Maximises the return plus α times the entropy of a tanh-squashed Gaussian policy. With a′ ~ π(·|s′)
and ã ~ π(·|s), the critics, the actor and the temperature minimise

    Huber(Qᵢ(s, a) − y),    y = r + γ·(minᵢ Q̄ᵢ(s′, a′) − α·log π(a′|s′))
    α·log π(ã|s) − minᵢ Qᵢ(s, ã)
    −log α·(log π(ã|s) + target entropy)

Departures from the paper: the critics' loss turns linear beyond `huber_delta`, and it is log α that
multiplies the last term.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from algos.agent import Metrics, Obs, Policy, Spec, Streams
from algos.core import gaussian
from algos.parts.continuous import ContinuousAgent, ContinuousConfig
from algos.parts.metrics import seed_means
from algos.parts.optimizer import Adam
from algos.parts.replay import Transitions
from algos.parts.settings import Positive

LOG_STD_RANGE = (-20.0, 2.0)


@dataclass(frozen=True)
class Config(ContinuousConfig):
    alpha: Positive = 0.2  # The initial α, the entropy coefficient (temperature).
    learn_alpha: bool = True  # Adapt α to hold the entropy at its target.
    target_entropy: float = -1.0  # That target, for each dimension of the action.


class SAC(ContinuousAgent):
    """Soft actor-critic."""

    config: Config

    def __init__(self, config: Config, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        self.actor = self.new_actor(2 * spec.actions.reals)
        self.actor_optimizer = Adam(self.actor.parameters(), config.lr, config.max_grad_norm)
        start = torch.full((spec.seeds, 1), math.log(config.alpha), device=spec.device)
        self.log_alpha = nn.Parameter(start)
        self.alpha_optimizer = Adam([self.log_alpha], config.lr)

    def distribution(self, obs: Obs) -> tuple[Tensor, Tensor]:
        """The mean and log-std before squashing."""
        mean, log_std = self.actor(obs).chunk(2, dim=-1)
        return mean, log_std.clamp(*LOG_STD_RANGE)

    def explore(self, obs: Obs) -> Tensor:
        return gaussian.sample(*self.distribution(obs), self.rng).tanh()

    def policy(self) -> Policy:
        rng = self.rng.fork("policy")

        @torch.no_grad()
        def choose(obs: Obs) -> Tensor:
            mean, log_std = self.distribution(self.normalize(obs))
            return (mean if self.config.eval_greedy else gaussian.sample(mean, log_std, rng)).tanh()

        return choose

    def update(self, batch: Transitions) -> Metrics:
        config, alpha = self.config, self.log_alpha.detach().exp()
        with torch.no_grad():
            action, log_prob = gaussian.squashed_sample(
                *self.distribution(batch.next_obs), self.rng
            )
            next_value = self.target_critics(batch.next_obs, action) - alpha * log_prob
        metrics = self.update_critics(batch, next_value)
        self.target_critics.update(config.target_blend)

        action, log_prob = gaussian.squashed_sample(*self.distribution(batch.obs), self.rng)
        actor_loss = alpha * log_prob - self.judge(batch.obs, action, self.critics)
        self.descend(self.actor_optimizer, actor_loss)

        entropy = -log_prob.detach()
        if config.learn_alpha:
            surplus = entropy - config.target_entropy * self.spec.actions.reals
            self.descend(self.alpha_optimizer, self.log_alpha * surplus)
        return metrics | seed_means(actor_loss=actor_loss, entropy=entropy, alpha=alpha)
