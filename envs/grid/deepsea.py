"""A test of exploration, after the deep sea of bsuite (Osband et al. 2020).

    S####
    ..###
    ...##
    ....#
    ....G

The diver sinks one row with each step, and swims left or right. Going right costs 0.01 / size,
and going right every time finds a treasure of 1: random actions do so once in 2^size episodes.
Which of the two actions means right is drawn for each cell, once, from `mapping_seed`.

The agent sees its cell, one-hot, and nothing when it has reached the bottom.
"""

import numpy as np
from gymnasium import spaces

from envs.arguments import checked_count
from envs.batch import Array
from envs.compiled import State
from envs.grid.gridworld import GridWorld, Place
from envs.grid.tabular import Branch, Table
from envs.jit import compiled

COST_OF_THE_WAY = 0.01


class DeepSea(GridWorld):
    """Pay to swim right at every depth, for a treasure that random actions rarely find."""

    name = "deepsea"
    max_episode_steps: int  # It follows from the size.
    action_space = spaces.Discrete(2)

    def __init__(
        self,
        copies: int = 1,
        max_episode_steps: int | None = None,
        size: int = 10,
        mapping_seed: int = 0,
    ) -> None:
        self.size = size = checked_count("size", size, least=2)
        rng = np.random.default_rng(checked_count("mapping_seed", mapping_seed, least=0))
        self.rightward = rng.integers(2, size=(size, size))
        self.rightward[1, 1] = 1 - self.rightward[0, 0]  # No constant action finds the treasure.
        water = [("." * (row + 1)).ljust(size + 1, "#") for row in range(1, size)]
        layout = " ".join(["S" + "#" * size, *water, "." * size + "G"])
        super().__init__(copies, max_episode_steps or size + 1, layout)

    def branches(self, place: Place, action: int) -> list[Branch]:
        right = bool(action == self.rightward[place.row, place.column])
        arrival = Place(place.row + 1, place.column + 1 if right else max(place.column - 1, 0))
        reward = (arrival.column == self.size) - right * COST_OF_THE_WAY / self.size
        return [Branch(arrival, reward, terminal=arrival.row == self.size)]

    def features(self, place: Place) -> Array:
        """The cell's number. A table of one-hot vectors would grow as the size to the fourth."""
        return np.array([place.row * self.size + place.column])

    def describe_observations(self) -> spaces.Box:
        return spaces.Box(0, 1, (self.size**2,), np.float32)

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Table) -> None:
        cell = rules.obs[s.index, 0]
        if cell < len(obs):
            obs[cell] = 1
