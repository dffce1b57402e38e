"""Quantile-regression DQN (Dabney et al. 2018, "Distributional RL with Quantile Regression").

DQN, with N quantiles θᵢ of the return in place of its mean. It acts on their average, and minimises

    Σᵢ meanⱼ |τᵢ − 1[yⱼ < θᵢ]|·Huber_κ(yⱼ − θᵢ)/κ,    yⱼ = r + γ·θ̄ⱼ(s′, a′),    τᵢ = (2i + 1)/2N

where κ is `huber_delta`. It departs from its paper as `dqn` does, and uses fewer quantiles.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from algos import dqn
from algos.core.value_losses import quantile_huber_loss, quantile_midpoints
from algos.parts.off_policy import Fit
from algos.parts.q_network import QNetwork, atoms_of
from algos.parts.replay import Transitions
from algos.parts.settings import Count, Positive


@dataclass(frozen=True)
class Config(dqn.Config):
    quantiles: Count = 16  # N, the quantiles of each action's return.
    huber_delta: Positive = 1.0  # κ: errors beyond this count linearly.


class QRDQN(dqn.DQN):
    """Quantile-regression DQN, which learns quantiles of the return."""

    config: Config

    def build_network(self) -> nn.Module:
        c = self.config
        return QNetwork(self.spec, self.rng, c.hidden, c.activation, c.dueling, c.quantiles)

    def action_values(self, outputs: Tensor) -> Tensor:
        return outputs.mean(-1)

    def fit(self, batch: Transitions) -> Fit:
        quantiles = atoms_of(self.network(batch.obs), batch.action[..., 0])
        next_quantiles = atoms_of(*self.look_ahead(batch.next_obs))
        targets = batch.reward.unsqueeze(-1) + batch.discount.unsqueeze(-1) * next_quantiles
        taus = quantile_midpoints(self.config.quantiles, self.spec.device)
        loss = quantile_huber_loss(quantiles, taus, targets, self.config.huber_delta)
        return Fit(loss, error=loss, q=quantiles)
