"""SAC for one seed, in plain PyTorch: three losses, each with its own optimiser.

python -m bench run --algo examples/plain_sac.py:PlainSAC --env pendulum
"""

import math
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import nn

from algos.plain import OffPolicyConfig, OffPolicyModule


@dataclass(frozen=True)
class Config(OffPolicyConfig):
    num_envs: int = 4  # Parallel environments.
    train_every: int = 4  # Steps between updates.
    random_warm_up: bool = True  # Act uniformly until learning starts.
    hidden: tuple[int, ...] = (64, 64)  # Layer widths.
    lr: float = 3e-3  # Adam's learning rate.
    tau: float = 0.02  # The Polyak averaging rate of the target networks.


def mlp(inputs, hidden, outputs):
    layers = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), nn.ReLU()]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


def q_values(critics, obs, action):
    return torch.cat([critic(torch.cat([obs, action], -1)) for critic in critics], -1)


class PlainSAC(OffPolicyModule):
    """Soft actor-critic in plain PyTorch."""

    config: Config

    def __init__(self, config, spec):
        super().__init__(config, spec)
        inputs, reals = spec.obs.shape[0], spec.actions.reals
        self.actor = mlp(inputs, config.hidden, 2 * reals)
        self.critics = nn.ModuleList(mlp(inputs + reals, config.hidden, 1) for _ in range(2))
        self.targets = deepcopy(self.critics).requires_grad_(False)
        self.log_alpha = nn.Parameter(torch.tensor(math.log(0.2)))

    @staticmethod
    def misfit(spec):
        is_vector = not isinstance(spec.obs, dict) and not spec.obs.is_image
        is_bounded = not spec.actions.choices and all(spec.actions.bounded)
        return None if is_vector and is_bounded else "needs a vector in and bounded reals out"

    def optimizers(self):
        return {
            self.critic_loss: torch.optim.Adam(self.critics.parameters(), self.config.lr),
            self.actor_loss: torch.optim.Adam(self.actor.parameters(), self.config.lr),
            self.alpha_loss: torch.optim.Adam([self.log_alpha], self.config.lr),
        }

    def sample(self, obs):
        mean, log_std = self.actor(obs).chunk(2, -1)
        normal = torch.distributions.Normal(mean, log_std.clamp(-20, 2).exp())
        action = (unsquashed := normal.rsample()).tanh()
        return action, (normal.log_prob(unsquashed) - (1 + 1e-6 - action**2).log()).sum(-1)

    def act(self, obs):
        return self.sample(obs)[0]

    def greedy(self, obs):
        return self.actor(obs).chunk(2, -1)[0].tanh()

    def critic_loss(self, batch):
        with torch.no_grad():
            action, log_prob = self.sample(batch.next_obs)
            q = q_values(self.targets, batch.next_obs, action).amin(-1)
            target = batch.reward + batch.discount * (q - self.log_alpha.exp() * log_prob)
        return (q_values(self.critics, batch.obs, batch.action) - target[:, None]).square()

    def actor_loss(self, batch):
        action, log_prob = self.sample(batch.obs)
        self.entropy = -log_prob.mean().detach()
        return self.log_alpha.exp() * log_prob - q_values(self.critics, batch.obs, action).amin(-1)

    def alpha_loss(self, batch):
        return self.log_alpha * (self.entropy + self.spec.actions.reals), {"entropy": self.entropy}

    def after_update(self):
        for target, online in zip(
            self.targets.parameters(), self.critics.parameters(), strict=True
        ):
            target.lerp_(online, self.config.tau)
