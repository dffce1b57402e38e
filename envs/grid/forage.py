"""A field of berries and stones, seen as a set whose size varies.

Each episode scatters 2 to 8 things over a 9×9 field, at least one of them a berry. Stepping on a
berry eats it and pays 1, and the last one ends the episode. Stones do nothing. The actions are up,
right, down and left, and each costs 0.1.

`entities` has a row for each thing: how far down and how far right it is, over 4, and whether it
is a berry. `present` marks the rows that are in use.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from envs.chance import integer, uniform
from envs.compiled import State
from envs.grid.gridworld import MOVES, heading
from envs.jit import compiled
from envs.scripted import ScriptedEnv

SIDE, MOST_THINGS = 9, 8
STEP_COST = 0.1
NOTHING, STONE, BERRY = range(3)


class Forage(ScriptedEnv):
    """Eat every berry in a field that is seen as a set of things."""

    name = "forage"
    fields = (
        ("row", np.int64),
        ("column", np.int64),
        ("cells", np.int64, (MOST_THINGS, 2)),
        ("kinds", np.int64, (MOST_THINGS,)),
    )
    max_episode_steps = 50
    action_space = spaces.Discrete(len(MOVES))
    observation_space = spaces.Dict(
        entities=spaces.Box(-2, 2, (MOST_THINGS, 3), np.float32),
        present=spaces.Box(0, 1, (MOST_THINGS,), np.float32),
    )

    @staticmethod
    @compiled
    def start(s: State, rules: tuple[()]) -> None:
        s.row, s.column = integer(s, SIDE), integer(s, SIDE)
        count, first = 2 + integer(s, MOST_THINGS - 1), integer(s, MOST_THINGS)
        for number in range(MOST_THINGS):
            slot = (first + number) % MOST_THINGS  # So that no row is special.
            elsewhere = (s.row * SIDE + s.column + 1 + integer(s, SIDE**2 - 1)) % SIDE**2
            s.cells[slot, 0], s.cells[slot, 1] = divmod(elsewhere, SIDE)
            kind = BERRY if number == 0 or uniform(s) < 0.6 else STONE
            s.kinds[slot] = kind if number < count else NOTHING

    @staticmethod
    @compiled
    def advance(s: State, action: int, rules: tuple[()]) -> tuple[float, bool]:
        s.row = min(max(s.row + MOVES[action][0], 0), SIDE - 1)
        s.column = min(max(s.column + MOVES[action][1], 0), SIDE - 1)
        eaten = left = 0
        for slot in range(MOST_THINGS):
            if s.kinds[slot] != BERRY:
                continue
            if s.cells[slot, 0] == s.row and s.cells[slot, 1] == s.column:
                s.kinds[slot] = NOTHING
                eaten += 1
            else:
                left += 1
        return eaten - STEP_COST, left == 0

    @staticmethod
    @compiled
    def observe(s: State, obs: Any, rules: tuple[()]) -> None:
        for slot in range(MOST_THINGS):
            if s.kinds[slot] != NOTHING:
                obs.present[slot] = 1
                obs.entities[slot, 0] = (s.cells[slot, 0] - s.row) / 4
                obs.entities[slot, 1] = (s.cells[slot, 1] - s.column) / 4
                obs.entities[slot, 2] = s.kinds[slot] == BERRY

    @staticmethod
    @compiled
    def expert(s: State, rules: tuple[()]) -> int:
        """Walk to the nearest berry."""
        down, right = SIDE, SIDE
        for slot in range(MOST_THINGS):
            rows, columns = s.cells[slot, 0] - s.row, s.cells[slot, 1] - s.column
            if s.kinds[slot] == BERRY and abs(rows) + abs(columns) < abs(down) + abs(right):
                down, right = rows, columns
        return heading(down, right)
