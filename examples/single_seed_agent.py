"""A single-seed agent: online Q-learning in ordinary PyTorch, passed to `bench.run` as a class.

python examples/single_seed_agent.py
"""

from dataclasses import dataclass

import torch
from torch import nn

import bench
from algos.agent import AgentConfig, SingleAgent


@dataclass(frozen=True)
class Config(AgentConfig):
    num_envs: int = 32
    lr: float = 3e-3
    gamma: float = 0.99
    epsilon: float = 0.2


class OnlineQ(SingleAgent):
    """One Q-learning update at each step, with no replay buffer and no target network."""

    config: Config

    def __init__(self, config, spec):
        super().__init__(config, spec)
        layers = nn.Linear(spec.obs.shape[0], 64), nn.LayerNorm(64), nn.ReLU()
        self.q = nn.Sequential(*layers, nn.Linear(64, spec.actions.choices[0])).to(spec.device)
        self.optimizer = torch.optim.Adam(self.q.parameters(), config.lr)
        self.step = None

    @staticmethod
    def misfit(spec):
        return None if len(spec.actions.choices) == spec.actions.size == 1 else "needs one choice"

    def act(self, obs):
        q = self.q(obs)
        explores = torch.rand(len(q), device=q.device) < self.config.epsilon
        return torch.where(explores, torch.rand_like(q).argmax(-1), q.argmax(-1))

    def observe(self, step):
        self.step = step

    def learn(self):
        step, self.step = self.step, None
        target = step.reward + self.config.gamma * self.value(step.next_obs) * ~step.terminated
        loss = nn.functional.mse_loss(self.q(step.obs).gather(1, step.action)[:, 0], target)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss}

    def policy(self):
        return lambda obs: self.q(obs).argmax(-1)

    def value(self, obs):
        return self.q(obs).detach().amax(-1)


if __name__ == "__main__":
    bench.run(algos=[OnlineQ, "random"], envs="cartpole", steps="30k")
