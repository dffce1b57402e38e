"""A point on a square plane, with no reward: a place to learn skills in.

The agent sees x and y, each within [−1, 1]. It starts near the middle, and an action moves it by
up to 0.1 along each axis.
"""

import numpy as np
from gymnasium import spaces

from envs.batch import Array
from envs.chance import uniform
from envs.compiled import CompiledEnv, State
from envs.control.physics import clipped
from envs.jit import compiled

STRIDE = 0.1
START_RANGE = 0.1


class Plane(CompiledEnv):
    """Move a point about a square. There is no reward."""

    name = "plane"
    fields = (("x", float), ("y", float))
    max_episode_steps = 50
    action_space = spaces.Box(-1, 1, (2,), np.float32)
    observation_space = spaces.Box(-1, 1, (2,), np.float32)

    def positions(self) -> Array:
        return np.stack([self.state["x"], self.state["y"]], axis=1)

    @staticmethod
    @compiled
    def start(s: State, rules: tuple[()]) -> None:
        s.x = uniform(s, -START_RANGE, START_RANGE)
        s.y = uniform(s, -START_RANGE, START_RANGE)

    @staticmethod
    @compiled
    def advance(s: State, action: Array, rules: tuple[()]) -> tuple[float, bool]:
        s.x = clipped(s.x + STRIDE * clipped(action[0], 1.0), 1.0)
        s.y = clipped(s.y + STRIDE * clipped(action[1], 1.0), 1.0)
        return 0.0, False

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: tuple[()]) -> None:
        obs[0], obs[1] = s.x, s.y
