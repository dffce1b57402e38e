"""A walker crosses eight lanes of traffic, again and again. Actions: stay, forward, back.

Cars enter at random and drive one cell in each step; their channel shows which way. The top and
bottom rows are pavement, and whoever reaches the top starts again from the bottom.
"""

import numpy as np

from envs.arcade.game import LAST, LESS, MORE, SIDE, STAY, Game, Rules, slid, stuck
from envs.batch import Array
from envs.chance import uniform
from envs.compiled import State
from envs.jit import compiled

WALKER, RIGHTWARD, LEFTWARD = range(3)
FORWARD, BACK = LESS, MORE
COLUMN = 4
"""Where the walker crosses."""
TRAFFIC = 0.2
"""The probability that a car enters a lane in a step."""


@compiled
def direction(row: int) -> int:
    return 1 if row % 2 else -1


@compiled
def drive(s: State) -> None:
    for row in range(1, LAST):
        step, entry = direction(row), (0 if direction(row) > 0 else LAST)
        for column in range(LAST - entry, entry, -step):
            s.cars[row, column] = s.cars[row, column - step]
        s.cars[row, entry] = uniform(s) < TRAFFIC


@compiled
def is_clear(s: State, row: int, steps_ahead: int) -> bool:
    return not s.cars[row, COLUMN - steps_ahead * direction(row)]


class Crossing(Game):
    """Cross a busy road until a car hits you. A row forward pays 1, and a row back costs 1."""

    name = "crossing"
    channels = ("walker", "car going right", "car going left")
    fields = (("row", int), ("cars", np.uint8, (SIDE, SIDE)))
    max_episode_steps = 100

    @staticmethod
    @compiled
    def start(s: State, rules: Rules) -> None:
        s.row = LAST
        for _ in range(SIDE):
            drive(s)

    @staticmethod
    @compiled
    def advance(s: State, action: int, rules: Rules) -> tuple[float, bool]:
        before, s.row = s.row, slid(s.row, stuck(s, action, rules), 1)
        drive(s)
        if not is_clear(s, s.row, 0):
            return 0.0, True
        gained = float(before - s.row)
        if s.row == 0:
            s.row = LAST
        return gained, False

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Rules) -> None:
        obs[WALKER, s.row, COLUMN] = 1
        for row in range(1, LAST):
            channel = RIGHTWARD if direction(row) > 0 else LEFTWARD
            for column in range(SIDE):
                obs[channel, row, column] = s.cars[row, column]

    @staticmethod
    @compiled
    def expert(s: State, rules: Rules) -> int:
        """The boldest of the actions that stay safe for longest, should they stick."""
        best, longest = STAY, 0
        for action in (FORWARD, STAY, BACK):
            row, safe = slid(s.row, action, 1), 0
            while safe < 2 and is_clear(s, row, safe + 1):
                row, safe = slid(row, action, 1), safe + 1
            if safe > longest:
                best, longest = action, safe
        return best
