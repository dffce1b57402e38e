"""PPO with an `nn.GRU`, for one seed, in plain PyTorch.

python -m bench run --algo examples/plain_recurrent.py:PlainRecurrent --env tmaze
"""

from dataclasses import dataclass

import torch
from torch import nn
from torch.distributions import Categorical

from algos.core.returns import gae
from algos.plain import OnPolicyConfig, OnPolicyModule


@dataclass(frozen=True)
class Config(OnPolicyConfig):
    num_envs: int = 16  # Parallel environments.
    rollout_steps: int = 16  # Steps of each between updates, and the length of a sequence.
    minibatches: int = 2  # Updates in each epoch.
    memory_size: int = 64  # The width of the GRU.
    lr: float = 2e-3  # Adam's learning rate.


class PlainRecurrent(OnPolicyModule):
    """Recurrent PPO in plain PyTorch."""

    config: Config

    def __init__(self, config, spec):
        super().__init__(config, spec)
        self.memory_size = config.memory_size
        self.gru = nn.GRU(spec.obs.shape[0], self.memory_size, batch_first=True)
        self.actor = nn.Linear(self.memory_size, spec.actions.choices[0])
        self.critic = nn.Linear(self.memory_size, 1)

    @staticmethod
    def misfit(spec):
        is_vector = not isinstance(spec.obs, dict) and not spec.obs.is_image
        is_one_choice = len(spec.actions.choices) == spec.actions.size == 1
        return None if is_vector and is_one_choice else "needs a vector in and one choice out"

    def optimizers(self):
        return {self.loss: torch.optim.Adam(self.parameters(), self.config.lr, eps=1e-5)}

    def remember(self, obs, memory):
        """The memory after one more observation."""
        _, after = self.gru(obs.flatten(0, -2)[:, None], memory.flatten(0, -2)[None])
        return after.reshape(memory.shape)

    def act(self, obs, memory):
        memory = self.remember(obs, memory)
        return Categorical(logits=self.actor(memory)).sample(), memory

    def greedy(self, obs, memory):
        memory = self.remember(obs, memory)
        return self.actor(memory).argmax(-1), memory

    def prepare(self, rollout):
        before, action = rollout.extras["memory"], rollout.action[..., 0]
        memory = self.remember(rollout.obs, before)
        value = self.critic(memory)[..., 0]
        next_value = self.critic(self.remember(rollout.next_obs, memory))[..., 0]
        ends = {"terminated": rollout.terminated, "ended": rollout.terminated | rollout.truncated}
        advantage = gae(
            rollout.reward, value, next_value, **ends, gamma=self.config.gamma, gae_lambda=0.95
        )
        log_prob = Categorical(logits=self.actor(memory)).log_prob(action)
        return rollout.obs, before, rollout.first, action, log_prob, advantage, advantage + value

    def loss(self, batch):
        obs, before, first, action, old_log_prob, advantage, value_target = batch
        memory, memories = before[:, 0], []
        for step_obs, begins in zip(obs.unbind(1), first.unbind(1), strict=True):
            memories.append(memory := self.remember(step_obs, memory * ~begins[:, None]))
        memories = torch.stack(memories, dim=1)
        policy = Categorical(logits=self.actor(memories))
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        ratio = (policy.log_prob(action) - old_log_prob).exp()
        policy_loss = -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
        value_loss = (self.critic(memories)[..., 0] - value_target).square() / 2
        return policy_loss + 0.5 * value_loss - 0.02 * policy.entropy()
