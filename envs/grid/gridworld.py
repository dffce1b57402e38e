"""GridWorlds drawn as text.

    #  wall      .  floor    S  a start; one is drawn for each episode
    G  goal      L  lava     K  key      D  door, a wall until the key is held

The actions are up, right, down and left. The goal pays 1 and lava costs 1; both end the episode.
Every other step costs 0.01. The agent sees its row and its column, each one-hot, and, on a map
with a key, whether it holds it. With probability `slip`, a move goes to one side instead.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from envs.arguments import checked_probability
from envs.batch import Array, EnvError
from envs.grid.tabular import Branch, TabularEnv, tabulate
from envs.jit import compiled
from envs.maps import cells_of, parse_map
from envs.task import Reference

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
ENDINGS = {"G": 1.0, "L": -1.0}


@compiled
def heading(down: int, right: int) -> int:
    """The move towards what lies so far down and so far right, along the longer way."""
    if abs(down) >= abs(right):
        return 2 if down > 0 else 0
    return 1 if right > 0 else 3


class Place(NamedTuple):
    row: int
    column: int
    has_key: bool = False
    goal: int = 0
    """Which goal pays, in a world that draws one for each episode."""


class GridWorld(TabularEnv):
    """Walk a text map to its goal."""

    layout: str
    tiles: Array
    letters = "#.SGLKD"
    slip = 0.0
    step_cost = 0.01
    max_episode_steps = 100
    action_space = spaces.Discrete(len(MOVES))

    def __init__(
        self,
        copies: int = 1,
        max_episode_steps: int | None = None,
        layout: str | None = None,
        slip: float | None = None,
    ) -> None:
        self.slip = self.slip if slip is None else checked_probability("slip", slip)
        self.tiles = parse_map(self.layout if layout is None else layout, self.letters)
        self.goal_cells = cells_of(self.tiles, "G")
        actions = int(self.action_space.n)
        self.rules, self.places = tabulate(self.starts(), actions, self.branches, self.features)
        if self.goal_cells and not set(self.goal_cells) & {place[:2] for place in self.places}:
            raise EnvError("no way leads from a start to a goal of the map")
        self.observation_space = self.describe_observations()
        super().__init__(copies, max_episode_steps)

    def starts(self) -> list[Place]:
        return [Place(*cell) for cell in cells_of(self.tiles, "S")]

    def branches(self, place: Place, action: int) -> list[Branch]:
        probabilities = {0: 1 - self.slip, -1: self.slip / 2, 1: self.slip / 2}
        return [
            self.walk(place, MOVES[(action + turn) % len(MOVES)])._replace(probability=probability)
            for turn, probability in probabilities.items()
            if probability > 0
        ]

    def walk(self, place: Place, move: tuple[int, int]) -> Branch:
        row, column = place.row + move[0], place.column + move[1]
        inside = 0 <= row < self.tiles.shape[0] and 0 <= column < self.tiles.shape[1]
        tile = self.tiles[row, column] if inside else "#"
        if tile == "#" or (tile == "D" and not place.has_key):
            return Branch(place, -self.step_cost)
        arrival = Place(row, column, place.has_key or tile == "K", place.goal)
        if tile == "G" and not self.pays(arrival):
            return Branch(arrival, -1.0, terminal=True)
        return Branch(arrival, ENDINGS.get(tile, -self.step_cost), terminal=tile in ENDINGS)

    def pays(self, place: Place) -> bool:
        """Whether the goal at this place is the right one."""
        return True

    def features(self, place: Place) -> Array:
        rows, columns = (np.arange(size) for size in self.tiles.shape)
        key = [place.has_key] if "K" in self.tiles else []
        return np.array([*(rows == place.row), *(columns == place.column), *key], np.float32)

    def describe_observations(self) -> spaces.Space[Any]:
        return spaces.Box(0, 1, self.rules.obs.shape[1:], np.float32)

    @cached_property
    def cells(self) -> Array:
        """`[states, 2]`: the row and the column of each state."""
        return np.array([place[:2] for place in self.places])

    def positions(self) -> Array:
        return np.asarray(self.cells[self.state["index"], ::-1])

    def reference(self) -> Reference | None:
        return super().reference() if self.goal_cells else None
