"""PPO for one seed, in plain PyTorch. It is what `python -m bench new` writes.

python -m bench run --algo examples/plain_ppo.py:PlainPPO --env cartpole
"""

from dataclasses import dataclass

import torch
from torch import nn
from torch.distributions import Categorical

from algos.core.returns import gae
from algos.plain import OnPolicyConfig, OnPolicyModule


@dataclass(frozen=True)
class Config(OnPolicyConfig):  # Each field, and each inherited one, can be set and tuned.
    hidden: tuple[int, ...] = (64, 64)  # Layer widths.
    lr: float = 2e-3  # Adam's learning rate.
    gae_lambda: float = 0.95  # 0 gives one-step advantages, and 1 full returns.
    clip: float = 0.2  # How far the probability ratio may move.
    value_coef: float = 0.5  # Weight of the critic's loss.
    entropy_coef: float = 0.02  # Weight of the entropy bonus.


def mlp(inputs, hidden, outputs):
    layers = []
    for width in hidden:
        layers += [nn.Linear(inputs, width), nn.Tanh()]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


class PlainPPO(OnPolicyModule):
    """Proximal policy optimisation in plain PyTorch."""

    config: Config
    flatten_obs = True  # A dict or an image arrives as one vector.

    def __init__(self, config, spec):
        super().__init__(config, spec)
        self.actor = mlp(spec.obs.shape[0], config.hidden, spec.actions.choices[0])
        self.critic = mlp(spec.obs.shape[0], config.hidden, 1)

    @staticmethod
    def misfit(spec):
        """Why it cannot run on a task. Such pairs are left out of a run."""
        has_mask = isinstance(spec.obs, dict) and "action_mask" in spec.obs
        is_one_choice = len(spec.actions.choices) == spec.actions.size == 1
        return None if is_one_choice and not has_mask else "needs one choice, without a mask"

    def optimizers(self):
        return {self.loss: torch.optim.Adam(self.parameters(), self.config.lr, eps=1e-5)}

    def act(self, obs):
        return Categorical(logits=self.actor(obs)).sample()

    def greedy(self, obs):
        return self.actor(obs).argmax(-1)

    def value(self, obs):
        return self.critic(obs).squeeze(-1)

    def prepare(self, rollout):
        """What `loss` gets minibatches of. Tensors are [environments, steps, …]."""
        obs, action, value = rollout.obs, rollout.action[..., 0], self.value(rollout.obs)
        advantage = gae(
            rollout.reward,
            value,
            self.value(rollout.next_obs),
            terminated=rollout.terminated,
            ended=rollout.terminated | rollout.truncated,
            gamma=self.config.gamma,
            gae_lambda=self.config.gae_lambda,
        )
        log_prob = Categorical(logits=self.actor(obs)).log_prob(action)
        return obs, action, log_prob, advantage, advantage + value

    def loss(self, batch):
        config, (obs, action, old_log_prob, advantage, value_target) = self.config, batch
        policy = Categorical(logits=self.actor(obs))
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        ratio = (policy.log_prob(action) - old_log_prob).exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        policy_loss = -torch.min(ratio * advantage, clipped * advantage).mean()
        value_loss = (self.value(obs) - value_target).square().mean() / 2
        entropy = policy.entropy().mean()
        loss = policy_loss + config.value_coef * value_loss - config.entropy_coef * entropy
        return loss, {"value_loss": value_loss, "entropy": entropy}  # Curves in the report.
