"""The cart and pole of `cartpole`, with the pole hanging down and a continuous push."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from envs.batch import Array
from envs.chance import uniform
from envs.compiled import State
from envs.control.cartpole import GRAVITY, HALF_POLE, PUSH, X_LIMIT, push_cart
from envs.control.physics import clipped, wrapped
from envs.jit import compiled
from envs.scripted import ScriptedEnv

DT = 0.05
SUBSTEPS = 10
"""Euler steps add energy to a swinging pole, so they are kept short."""
TOP_SPEED, TOP_SPIN = 10.0, 25.0
CALM_SPIN = 4.0


class CartPoleSwingUp(ScriptedEnv):
    """Swing a pole up on a cart and hold it. Each step pays up to 1, until the track ends."""

    name = "cartpole-swingup"
    fields = (("x", float), ("speed", float), ("angle", float), ("spin", float))
    max_episode_steps = 200
    action_space = spaces.Box(-1, 1, (1,), np.float32)
    _high = np.array([2 * X_LIMIT, TOP_SPEED, 1, 1, TOP_SPIN], np.float32)
    observation_space = spaces.Box(-_high, _high)

    @staticmethod
    @compiled
    def start(s: State, rules: Any) -> None:
        s.x, s.speed = uniform(s, -0.2, 0.2), uniform(s, -0.1, 0.1)
        s.angle, s.spin = math.pi + uniform(s, -0.2, 0.2), uniform(s, -0.1, 0.1)

    @staticmethod
    @compiled
    def advance(s: State, action: Array, rules: Any) -> tuple[float, bool]:
        for _ in range(SUBSTEPS):
            push_cart(s, PUSH * clipped(action[0], 1.0), DT / SUBSTEPS)
        s.speed, s.spin = clipped(s.speed, TOP_SPEED), clipped(s.spin, TOP_SPIN)
        height, centred = (1 + math.cos(s.angle)) / 2, 1 - 0.5 * (s.x / X_LIMIT) ** 2
        # Without this, whirling the pole round would pay over half as much as holding it.
        calm = 1 / (1 + (s.spin / CALM_SPIN) ** 2)
        return height * centred * calm, abs(s.x) > X_LIMIT

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Any) -> None:
        obs[0], obs[1] = s.x, s.speed
        obs[2], obs[3], obs[4] = math.cos(s.angle), math.sin(s.angle), s.spin

    @staticmethod
    @compiled
    def expert(s: State, rules: Any) -> tuple[float]:
        """Pump in the energy that the upright pole has, then balance it by linear feedback."""
        angle = wrapped(s.angle)
        if abs(angle) < 0.5:
            return (clipped(3.3 * angle + 1.0 * s.spin + 0.2 * s.x + 0.4 * s.speed, 1.0),)
        surplus = 2 / 3 * HALF_POLE * s.spin**2 / GRAVITY + math.cos(angle) - 1
        pump = clipped(5.0 * surplus * s.spin * math.cos(angle), 1.5)
        return (clipped(pump - 0.45 * s.x - 0.6 * s.speed, 1.0),)
