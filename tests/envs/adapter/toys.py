"""Small environments, and ways to run them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from bench.planning.task_check import check_task
from bench.registry.tasks import FoundTask
from bench.suites.model import TaskSpec
from envs.adapter import GymnasiumBatch
from envs.task import Task


class Counter(gym.Env):
    """Observes the steps since reset, pays 1 a step, and ends after `length` steps."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=3):
        self.length, self.count = length, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), self.info()

    def step(self, action):
        self.count += 1
        reward = self.pay(action)
        return self.observe(), reward, self.count >= self.length, False, self.info()

    def observe(self):
        return np.array([self.count], np.float32)

    def pay(self, action):
        return 1.0

    def info(self):
        return {}


def counter(**members):
    """A `Counter` class with some members replaced."""
    return type("Toy", (Counter,), members)


def task_of(make, max_episode_steps=None):
    def batch(copies):
        return GymnasiumBatch(make, copies, max_episode_steps, name="toy")

    return Task("toy", batch, batch)


def probed(make):
    return check_task(FoundTask(task_of(make), TaskSpec(), {}, []))


def rollout(batch, seeds, steps):
    """The observations `[steps + 1, copies, …]` under action 0."""
    first = batch.reset(seeds)
    return np.array([first, *(batch.step(np.zeros(len(seeds), int)).obs for _ in range(steps))])
