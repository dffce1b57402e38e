"""DQN for one seed, in plain PyTorch. It is what `python -m bench new --off-policy` writes.

python -m bench run --algo examples/plain_dqn.py:PlainDQN --env cartpole
"""

from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import nn

from algos.parts.schedules import linear
from algos.plain import OffPolicyConfig, OffPolicyModule


@dataclass(frozen=True)
class Config(OffPolicyConfig):
    hidden: tuple[int, ...] = (64, 64)  # Layer widths.
    lr: float = 2e-3  # Adam's learning rate.
    n_step: int = 5  # Rewards summed before the target bootstraps.
    target_every: int = 250  # Steps between updates of the target network.
    epsilon_end: float = 0.05  # The final probability of a random action.
    explore_fraction: float = 0.2  # The fraction of the budget over which it falls from 1.
    huber_delta: float = 100.0  # Errors beyond this count linearly.


class PlainDQN(OffPolicyModule):
    """Deep Q-learning in plain PyTorch."""

    config: Config
    flatten_obs = True  # A dict or an image arrives as one vector.

    def __init__(self, config, spec):
        super().__init__(config, spec)
        self.q = self.q_network(spec.obs.shape[0], spec.actions.choices[0])
        self.target = deepcopy(self.q).requires_grad_(False)
        self.target_updates = 0

    def q_network(self, inputs, actions):
        layers = []
        for width in self.config.hidden:
            layers += [nn.Linear(inputs, width), nn.ReLU()]
            inputs = width
        return nn.Sequential(*layers, nn.Linear(inputs, actions))

    @staticmethod
    def misfit(spec):
        """Why it cannot run on a task. Such pairs are left out of a run."""
        has_mask = isinstance(spec.obs, dict) and "action_mask" in spec.obs
        is_one_choice = len(spec.actions.choices) == spec.actions.size == 1
        return None if is_one_choice and not has_mask else "needs one choice, without a mask"

    def optimizers(self):
        return {self.loss: torch.optim.Adam(self.q.parameters(), self.config.lr)}

    def act(self, obs):
        epsilon = linear(1, self.config.epsilon_end, self.progress, self.config.explore_fraction)
        q = self.q(obs)
        explores = torch.rand(len(q), 1, device=q.device) < epsilon
        return torch.where(explores, torch.rand_like(q), q).argmax(-1)

    def greedy(self, obs):
        return self.q(obs).argmax(-1)

    def value(self, obs):
        return self.q(obs).amax(-1)

    def loss(self, batch):
        with torch.no_grad():
            target = batch.reward + batch.discount * self.target(batch.next_obs).amax(-1)
        q = self.q(batch.obs).gather(-1, batch.action).squeeze(-1)
        return nn.functional.huber_loss(q, target, delta=self.config.huber_delta)

    def after_update(self):
        if self.steps // self.config.target_every > self.target_updates:
            self.target.load_state_dict(self.q.state_dict())
            self.target_updates = self.steps // self.config.target_every
