"""An external trainer: tabular Q-learning with its own loop, on a plain Gymnasium environment.

python -m bench run --algo examples/outside_trainer.py:TabularQ --env FrozenLake-v1 --steps 30k
"""

from dataclasses import dataclass

import numpy as np

from algos.agent import AgentConfig, Trainer


@dataclass(frozen=True)
class Config(AgentConfig):
    step_size: float = 0.05
    gamma: float = 0.99
    epsilon: float = 0.5


class TabularQ(Trainer):
    """Q-learning in a table. A discrete observation arrives one-hot, so `argmax` is the state."""

    name = "tabular-q"
    config: Config

    def __init__(self, config, spec, env, seed):
        super().__init__(config, spec, env, seed)
        self.table = np.zeros((env.observation_space.shape[0], env.action_space.n))

    @staticmethod
    def misfit(spec):
        return None if len(spec.actions.choices) == spec.actions.size == 1 else "needs one choice"

    def train(self):
        config, env, rng = self.config, self.env, np.random.default_rng(self.seed)
        while True:  # The environment ends this when the budget is spent.
            obs, _ = env.reset()
            ended = False
            while not ended:
                row = self.table[obs.argmax()]
                action = rng.integers(len(row)) if rng.random() < config.epsilon else row.argmax()
                obs, reward, terminated, truncated, _ = env.step(action)
                future = 0.0 if terminated else self.table[obs.argmax()].max()
                row[action] += config.step_size * (reward + config.gamma * future - row[action])
                ended = terminated or truncated

    def policy(self):
        return lambda obs: self.table[obs.argmax(-1)].argmax(-1)
