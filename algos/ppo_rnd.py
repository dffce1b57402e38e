"""PPO with random network distillation (Burda et al. 2019).

A predictor learns to copy a fixed random target network on the states that the agent reaches. It
does worst on those that are new, so the intrinsic reward, or bonus, is its error on standardised
observations:

    Σ (predictor(s′) − target(s′))²

The bonus is divided by the standard deviation of its return, and clipped. It has a critic of its
own, and is non-episodic.

Departures from the paper: that critic shares no layer with the task's, the bonus is annealed over
the budget, and the observations' statistics start with the first rollout.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from algos import ppo
from algos.agent import Obs, Spec, Streams
from algos.core.intrinsic import distillation_loss
from algos.parts.curious import Bonus, Curious, CuriousConfig
from algos.parts.encoders import Encoder
from algos.parts.layers import HIDDEN_GAIN, MLP
from algos.parts.normalizers import Normalizer
from algos.parts.settings import Count, Steps
from algos.parts.spec import ACTION_MASK, SEAT, Feature, parts_of

OBS_CLIP = 5.0


@dataclass(frozen=True)
class Config(ppo.Config, CuriousConfig):
    bonus_scaling: Literal["standard", "second moment", "return"] = "return"  # As in the paper.
    feature_size: Count = 32  # How many outputs the target has.
    newest_channels: Steps = 0  # Look only at an image's last so many channels. 0 is all of them.
    frozen_encoder: bool = False  # Look at observations through a fixed random encoder.


class Distillation(Bonus):
    """The error of copying a random network."""

    config: Config

    def __init__(self, config: Config, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        seen = {k: self.cropped(f) for k, f in parts_of(spec.obs).items()}
        seen = {key: seen[key] for key in seen if key not in (ACTION_MASK, SEAT)}
        self.encoder = None
        if config.frozen_encoder:
            self.encoder = Encoder(seen, rng, HIDDEN_GAIN).requires_grad_(False)
            seen = {"": Feature((self.encoder.size,))}
        self.normalizers = {
            key: Normalizer(spec.seeds, (math.prod(feature.shape),), spec.device, OBS_CLIP)
            for key, feature in seen.items()
        }
        standardised = {key: Feature(feature.shape) for key, feature in seen.items()}
        self.target = self.network(standardised, rng).requires_grad_(False)
        self.predictor = self.network(standardised, rng)

    def cropped(self, feature: Feature) -> Feature:
        channels = min(self.config.newest_channels or feature.shape[0], feature.shape[0])
        return (
            replace(feature, shape=(channels, *feature.shape[1:])) if feature.is_image else feature
        )

    def network(self, features: dict[str, Feature], rng: Streams) -> nn.Module:
        encoder, config = Encoder(features, rng, HIDDEN_GAIN), self.config
        head = MLP(encoder.size, config.hidden, config.feature_size, rng, output_gain=1.0)
        return nn.Sequential(encoder, head)

    def reward(self, obs: Obs, action: Tensor, next_obs: Obs) -> Tensor:
        for key, part in self.view(next_obs).items():
            self.normalizers[key].update(part.flatten(2))
        return self.loss(obs, action, next_obs)

    def loss(self, obs: Obs, action: Tensor, next_obs: Obs) -> Tensor:
        seen = {
            key: self.normalizers[key](part.flatten(2)).view_as(part)
            for key, part in self.view(next_obs).items()
        }
        return distillation_loss(self.predictor(seen), self.target(seen))

    def view(self, obs: Obs) -> dict[str, Tensor]:
        """The parts `[S, B, …]` that novelty is measured on."""
        newest = slice(-self.config.newest_channels, None)
        parts = {k: x[:, :, newest] if x.ndim == 5 else x for k, x in parts_of(obs).items()}
        if self.encoder is not None:
            return {"": self.encoder(parts)}
        return {key: parts[key].to(torch.float32) for key in self.normalizers}


class DistillingPPO(Curious, ppo.PPO):
    """PPO with random network distillation (RND)."""

    config: Config
    bonus_class = Distillation
