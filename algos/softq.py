"""Soft Q-learning (Haarnoja et al. 2017, "RL with Deep Energy-Based Policies").

DQN for the return plus α times the policy's entropy. It draws its actions from π = softmax(Q/α),
and bootstraps from the soft value

    V(s′) = α·log Σₐ exp(Q̄(s′, a)/α)

Departures from the paper: the actions are discrete, so π and V are exact and there is no sampling
network. Early on, some actions are uniform, as in `dqn`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from algos import dqn
from algos.agent import Obs, Streams
from algos.core import categorical, noise
from algos.parts.settings import Fraction, Positive
from algos.parts.spec import action_mask


@dataclass(frozen=True)
class Config(dqn.Config):
    alpha: Positive = 0.01  # α, the entropy coefficient (temperature).
    epsilon_end: Fraction = 0.0  # The final probability of a uniform action.


class SoftQ(dqn.DQN):
    """Q-learning with an entropy bonus and a Boltzmann policy."""

    config: Config

    def preferences(self, obs: Obs, rng: Streams) -> Tensor:
        # With Gumbel noise added, the best action is a draw from π.
        q = self.q_values(obs, rng)
        return q / self.config.alpha + noise.gumbel(q.shape, rng)

    @torch.no_grad()
    def next_value(self, next_obs: Obs) -> Tensor:
        alpha, mask, next_q = self.config.alpha, action_mask(next_obs), self.target(next_obs)
        if not self.config.double:
            return categorical.soft_value(next_q, alpha, mask)
        log_probs = categorical.log_softmax(self.network(next_obs) / alpha, mask)
        expected: Tensor = (log_probs.exp() * next_q).sum(-1)
        return expected + alpha * categorical.entropy(log_probs)
