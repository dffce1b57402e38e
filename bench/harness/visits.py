"""Where training has been, on a GridWorld."""

import numpy as np

from algos.parts.state import Stateful
from bench.harness.curves import Point
from bench.store.result import COVERAGE, STATES_VISITED
from envs.grid.gridworld import GridWorld


class Visits(Stateful):
    """How often each seed's steps have led to each state."""

    not_state = ("_world", "_rows", "_reachable")

    def __init__(self, world: GridWorld, seeds: int) -> None:
        table = world.rules
        self._world, self._rows = world, np.arange(seeds).repeat(world.copies // seeds)
        self._reachable = len(np.unique(table.successor[table.probability > 0]))
        self.counts = np.zeros((seeds, len(world.places)), np.int64)

    def count(self) -> None:
        """Take note of the latest step."""
        np.add.at(self.counts, (self._rows, self._world.state["arrival"]), 1)

    def figures(self) -> Point:
        visited = np.count_nonzero(self.counts, axis=1)
        return {STATES_VISITED: visited.tolist(), COVERAGE: (visited / self._reachable).tolist()}

    def by_cell(self, row: int) -> list[list[int]]:
        """One seed's counts on the map. States that share a cell are summed."""
        cells = np.zeros(self._world.tiles.shape, np.int64)
        np.add.at(cells, tuple(self._world.cells.T), self.counts[row])
        return [list(map(int, line)) for line in cells]
