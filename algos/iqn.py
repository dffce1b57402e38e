"""Implicit quantile networks (Dabney et al. 2018, "IQN for Distributional RL").

QR-DQN whose network takes the level τ as an input, and so learns the whole quantile function:

    Z_τ(s, ·) = f(ψ(s) ⊙ φ(τ)),    φ(τ) = ReLU(W·cos(π·i·τ) + b),    τ ~ U(0, 1)

It acts on the mean of Z over sampled levels. ψ ends with the first of the `hidden` layers, and f is
the rest. It departs from its paper as `dqn` does, and one draw of the levels that choose actions
serves a seed's whole batch.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from algos import dqn
from algos.agent import Obs, Spec, Streams
from algos.core import categorical
from algos.core.value_losses import cosine_features, quantile_huber_loss
from algos.parts.encoders import Encoder
from algos.parts.layers import MLP, Linear
from algos.parts.off_policy import Fit
from algos.parts.q_network import atoms_of, duel
from algos.parts.replay import Transitions
from algos.parts.settings import Count, Positive
from algos.parts.spec import action_mask


@dataclass(frozen=True)
class Config(dqn.Config):
    quantiles: Count = 8  # Levels drawn for the prediction of each transition.
    target_quantiles: Count = 8  # Levels drawn for its target.
    selection_quantiles: Count = 32  # Levels averaged to choose an action.
    cosines: Count = 64  # Features that a level is expanded into.
    huber_delta: Positive = 1.0  # κ: errors beyond this count linearly.
    batch_size: Count = 64  # Transitions in an update.

    def __post_init__(self) -> None:
        if not self.hidden:
            raise ValueError("hidden needs a layer, for the levels to be multiplied into")


class QuantileNetwork(nn.Module):
    def __init__(self, config: Config, spec: Spec, rng: Streams) -> None:
        super().__init__()
        (width, *rest), self.config = config.hidden, config
        self.encoder = Encoder(spec.obs, rng)
        self.state = Linear(self.encoder.size, width, rng, config.activation)
        self.level = Linear(config.cosines, width, rng, "relu")
        self.head = MLP(
            width, rest, spec.actions.choices[0] + config.dueling, rng, config.activation
        )

    def forward(self, obs: Obs, taus: Tensor) -> Tensor:
        """`[S, B, A, K]` at the levels `taus` `[S, B or 1, K]`."""
        state = self.state(self.encoder(obs)).unsqueeze(-2)
        z: Tensor = self.head(state * self.level(cosine_features(taus, self.config.cosines))).mT
        return duel(z, dim=-2) if self.config.dueling else z


class IQN(dqn.DQN):
    """Implicit quantile network, which learns the return's quantile function."""

    config: Config

    def build_network(self) -> nn.Module:
        return QuantileNetwork(self.config, self.spec, self.rng)

    @torch.no_grad()
    def q_values(self, obs: Obs, rng: Streams) -> Tensor:
        return self.mean_return(self.network, self.normalize(obs), rng)

    def mean_return(self, network: nn.Module, obs: Obs, rng: Streams) -> Tensor:
        z: Tensor = network(obs, rng.uniform((len(rng), 1, self.config.selection_quantiles)))
        return z.mean(-1)

    def fit(self, batch: Transitions) -> Fit:
        config, rng, shape = self.config, self.rng, batch.reward.shape
        with torch.no_grad():
            judge = self.network if config.double else self.target.network
            next_q = self.mean_return(judge, batch.next_obs, rng)
            next_z = self.target(batch.next_obs, rng.uniform((*shape, config.target_quantiles)))
            next_z = atoms_of(next_z, categorical.greedy(next_q, action_mask(batch.next_obs)))
            targets = batch.reward.unsqueeze(-1) + batch.discount.unsqueeze(-1) * next_z

        taus = rng.uniform((*shape, config.quantiles))
        z = atoms_of(self.network(batch.obs, taus), batch.action[..., 0])
        loss = quantile_huber_loss(z, taus, targets, config.huber_delta)
        return Fit(loss, error=loss, q=z)
