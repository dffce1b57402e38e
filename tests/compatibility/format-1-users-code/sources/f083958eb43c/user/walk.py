import gymnasium as gym
import numpy as np
from lengths import LENGTH


class Walk(gym.Env):
    observation_space = gym.spaces.Box(0, LENGTH, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.float32([0]), {}

    def step(self, action):
        self.t += 1
        return np.float32([self.t]), float(action), self.t == LENGTH, False, {}
