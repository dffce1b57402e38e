"""The intrinsic curiosity module (Pathak et al. 2017), which `a2c-icm` and `ppo-icm` share.

The bonus is the error of a forward model f in a space of features φ:

    ½·mean (f(φ(s), a) − φ(s′))²

That loss trains f alone. φ is trained to tell a from φ(s) and φ(s′), so that it leaves out what the
agent cannot affect, or else it keeps its random initial weights (Burda et al. 2019).
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from algos.agent import Obs, Spec, Streams
from algos.core.intrinsic import forward_loss, inverse_loss
from algos.parts.curious import Bonus, CuriousConfig
from algos.parts.distribution import action_features, output_size
from algos.parts.encoders import Encoder
from algos.parts.layers import HIDDEN_GAIN, MLP
from algos.parts.normalizers import ObsNormalizer
from algos.parts.settings import Count


@dataclass(frozen=True)
class ICMConfig(CuriousConfig):
    features: Literal["learned", "random"] = "learned"  # Whether the inverse loss trains φ.
    feature_size: Count = 32  # How many features φ gives.


class ICM(Bonus):
    """The error of predicting the next state's features."""

    config: ICMConfig

    def __init__(self, config: ICMConfig, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        size, hidden, actions = config.feature_size, config.hidden[:1], output_size(spec.actions)
        self.normalize = ObsNormalizer(spec, config.normalize_obs)
        encoder = Encoder(spec.obs, rng, HIDDEN_GAIN)
        self.embed = nn.Sequential(encoder, MLP(encoder.size, hidden, size, rng, output_gain=1.0))
        self.forward_model = MLP(size + actions, hidden, size, rng)
        self.inverse_model: MLP | None = None
        if config.features == "learned":
            self.inverse_model = MLP(2 * size, hidden, actions, rng)
        else:
            self.embed.requires_grad_(False)

    def reward(self, obs: Obs, action: Tensor, next_obs: Obs) -> Tensor:
        self.normalize.update(obs)
        before, after = self.embedded(obs), self.embedded(next_obs)
        return forward_loss(self.predict, before, action, after)

    def loss(self, obs: Obs, action: Tensor, next_obs: Obs) -> Tensor:
        before, after = self.embedded(obs), self.embedded(next_obs)
        loss = forward_loss(self.predict, before, action, after)
        if self.inverse_model is None:
            return loss
        return loss + self.guessing_loss(self.inverse_model(torch.cat([before, after], -1)), action)

    def embedded(self, obs: Obs) -> Tensor:
        return self.embed(self.normalize(obs))  # type: ignore[no-any-return]

    def predict(self, features: Tensor, action: Tensor) -> Tensor:
        taken = action_features(self.spec.actions, action)
        return features + self.forward_model.forward(torch.cat([features, taken], dim=-1))

    def guessing_loss(self, guess: Tensor, action: Tensor) -> Tensor:
        """The inverse loss of each of an action's choices, and of its reals."""
        actions = self.spec.actions
        *logits, reals = guess.split([*actions.choices, actions.reals], dim=-1)
        losses = [inverse_loss(each, action[..., i].long()) for i, each in enumerate(logits)]
        if actions.reals:
            losses.append(
                inverse_loss(reals, action_features(actions, action)[..., -actions.reals :])
            )
        return torch.stack(losses).sum(0)
