"""The maze, with a screen of static beside the wrong way: the noisy-TV problem.

On a tile T the agent sees 16 more features, which are drawn afresh at each step. Elsewhere they
are 0. Nothing can predict them, so a reward for prediction error never falls there.
"""

import numpy as np
from gymnasium import spaces

from envs.batch import Array
from envs.chance import integer
from envs.compiled import State
from envs.grid.gridworld import Place
from envs.grid.maze import Maze
from envs.grid.tabular import Table, follow
from envs.jit import compiled

PIXELS = 16


class NoisyMaze(Maze):
    """Find the maze's goal, past a screen that shows ever new noise."""

    name = "noisy-maze"
    letters = Maze.letters + "T"
    layout = Maze.layout.replace("....#.#.#....", "TTTT#.#.#....")
    fields = (*Maze.fields, ("static", np.int64))

    def features(self, place: Place) -> Array:
        """Its last entry says whether the screen can be seen."""
        return np.append(super().features(place), np.float32(self.tiles[place[:2]] == "T"))

    def describe_observations(self) -> spaces.Box:
        return spaces.Box(0, 1, (self.rules.obs.shape[1] - 1 + PIXELS,), np.float32)

    @staticmethod
    @compiled
    def start(s: State, rules: Table) -> None:
        s.index, s.static = integer(s, rules.starts), 0

    @staticmethod
    @compiled
    def advance(s: State, action: int, rules: Table) -> tuple[float, bool]:
        outcome = follow(s, action, rules)
        s.static = integer(s, 2**PIXELS) if rules.obs[s.index, -1] else 0
        return outcome

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Table) -> None:
        place = len(obs) - PIXELS
        for feature in range(place):
            obs[feature] = rules.obs[s.index, feature]
        for pixel in range(PIXELS):
            obs[place + pixel] = (s.static >> pixel) & 1
