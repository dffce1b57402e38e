"""The mountain car with a throttle. The dynamics are `MountainCarContinuous-v0`'s."""

from typing import Any

import numpy as np
from gymnasium import spaces

from envs.batch import Array
from envs.compiled import State
from envs.control.mountaincar import MountainCar, drive
from envs.control.physics import clipped
from envs.jit import compiled
from envs.task import Reference

FLAG = 0.45
ENGINE = 0.0015


class MountainCarContinuous(MountainCar):
    """Rock a weak car up to the flag, which pays 100. Fuel costs: idling is a local optimum."""

    name = "mountaincar-continuous"
    max_episode_steps = 999
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    @staticmethod
    @compiled
    def advance(s: State, action: Array, rules: Any) -> tuple[float, bool]:
        drive(s, clipped(action[0], 1.0) * ENGINE)
        arrived = s.x >= FLAG and s.speed >= 0
        return 100.0 * arrived - 0.1 * float(action[0]) ** 2, arrived

    def reference(self) -> Reference | None:
        return self.published(94.7, "RL Baselines3 Zoo, SAC")
