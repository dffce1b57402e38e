"""A cannon holds off waves of aliens. Actions: stay, left, right, fire.

The aliens march from side to side and come down a row at each turn; their channel shows which way
they march. One shot and one bomb can be in the air at a time. Bombs come from the alien nearest
the cannon. The game ends when a bomb hits the cannon, or an alien lands.
"""

import numpy as np
from gymnasium import spaces

from envs.arcade.game import LAST, LESS, MORE, SIDE, STAY, Game, Rules, slid, stuck, towards
from envs.batch import Array
from envs.chance import integer, uniform
from envs.compiled import State
from envs.jit import compiled

CANNON, SHOT, BOMB, RIGHTWARD, LEFTWARD = range(5)
FIRE = 3
RANKS, FILES = 2, 4
STATIONS = SIDE - 2 * (FILES - 1)
"""How many places the formation, with a gap between its files, takes up on its way across."""
STEPS_PER_MARCH = 4
SHOT_SPEED = 2
BOMB_PROBABILITY = 0.5
GONE = -1


@compiled
def formation(clock: int) -> tuple[int, int]:
    """Its top row and its leftmost column, so many steps into a wave."""
    top, station = divmod(clock // STEPS_PER_MARCH, STATIONS)
    return top, (STATIONS - 1 - station if top % 2 else station)


@compiled
def alien_at(s: State, clock: int, row: int, column: int) -> int:
    """The number of the alien that is in a cell at that time, or `GONE`."""
    top, left = formation(clock)
    rank, (file, gap) = row - top, divmod(column - left, 2)
    inside = 0 <= rank < RANKS and 0 <= file < FILES and gap == 0
    return rank * FILES + file if inside and s.alive[rank * FILES + file] else GONE


@compiled
def cell_of(s: State, alien: int) -> tuple[int, int]:
    top, left = formation(s.clock)
    return top + alien // FILES, left + 2 * (alien % FILES)


@compiled
def send_wave(s: State) -> None:
    s.clock, s.left_alive = integer(s, 2 * STATIONS) * STEPS_PER_MARCH, RANKS * FILES
    for alien in range(RANKS * FILES):
        s.alive[alien] = True


@compiled
def fly_shot(s: State) -> float:
    """Move the shot up. It hits the first alien on its way, even in the cell that it leaves."""
    for row in range(s.shot_row, s.shot_row - SHOT_SPEED - 1, -1):
        alien = alien_at(s, s.clock, row, s.shot_column)
        if alien != GONE:
            s.alive[alien], s.shot_row = False, GONE
            s.left_alive -= 1
            return 1.0
    s.shot_row = max(s.shot_row - SHOT_SPEED, GONE)
    return 0.0


@compiled
def drop_bomb(s: State) -> None:
    nearest = SIDE
    for alien in range(RANKS * FILES):
        row, column = cell_of(s, alien)
        if s.alive[alien] and abs(column - s.cannon) <= nearest:
            nearest, s.bomb_row, s.bomb_column = abs(column - s.cannon), row, column


@compiled
def has_landed(s: State) -> bool:
    lowest = RANKS * FILES - 1
    while not s.alive[lowest]:
        lowest -= 1
    return cell_of(s, lowest)[0] == LAST


@compiled
def would_hit(s: State, column: int) -> bool:
    """Whether a shot from this column hits, if it is fired as soon as the cannon can be there."""
    wait = max(abs(column - s.cannon), 1 if s.shot_row != GONE else 0)
    for flown in range(1, SIDE):
        clock = s.clock + wait + (flown + SHOT_SPEED - 1) // SHOT_SPEED
        if alien_at(s, clock, LAST - flown, column) != GONE:
            return True
    return False


class Invaders(Game):
    """Shoot marching aliens, for 1 each, and dodge their bombs."""

    name = "invaders"
    channels = ("cannon", "shot", "bomb", "alien going right", "alien going left")
    fields = (
        *((name, int) for name in ("cannon", "shot_row", "shot_column", "bomb_row", "bomb_column")),
        *((name, int) for name in ("clock", "left_alive")),
        ("alive", np.uint8, RANKS * FILES),
    )
    max_episode_steps = 150
    action_space = spaces.Discrete(4)

    @staticmethod
    @compiled
    def start(s: State, rules: Rules) -> None:
        s.cannon, s.shot_row, s.bomb_row = integer(s, SIDE), GONE, GONE
        send_wave(s)

    @staticmethod
    @compiled
    def advance(s: State, action: int, rules: Rules) -> tuple[float, bool]:
        action = stuck(s, action, rules)
        s.cannon = slid(s.cannon, action, 1)
        s.clock += 1
        if action == FIRE and s.shot_row == GONE:
            s.shot_row, s.shot_column = LAST, s.cannon
        reward = 0.0 if s.shot_row == GONE else fly_shot(s)
        if s.left_alive == 0:
            send_wave(s)
        if s.bomb_row != GONE:
            s.bomb_row = s.bomb_row + 1 if s.bomb_row < LAST else GONE
        elif uniform(s) < BOMB_PROBABILITY:
            drop_bomb(s)
        return reward, (s.bomb_row == LAST and s.bomb_column == s.cannon) or has_landed(s)

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Rules) -> None:
        obs[CANNON, LAST, s.cannon] = 1
        if s.shot_row != GONE:
            obs[SHOT, s.shot_row, s.shot_column] = 1
        if s.bomb_row != GONE:
            obs[BOMB, s.bomb_row, s.bomb_column] = 1
        channel = LEFTWARD if formation(s.clock)[0] % 2 else RIGHTWARD
        for alien in range(RANKS * FILES):
            if s.alive[alien]:
                row, column = cell_of(s, alien)
                obs[channel, row, column] = 1

    @staticmethod
    @compiled
    def expert(s: State, rules: Rules) -> int:
        """Keep from under a low bomb. Else go to the nearest column that a shot would hit from."""
        target = GONE
        for column in range(SIDE):
            is_nearer = target == GONE or abs(column - s.cannon) < abs(target - s.cannon)
            if is_nearer and would_hit(s, column):
                target = column
        action = towards(s.cannon, SIDE // 2 if target == GONE else target)
        if LAST - 3 <= s.bomb_row < LAST and slid(s.cannon, action, 1) == s.bomb_column:
            if s.cannon == s.bomb_column:
                return LESS if s.cannon > SIDE // 2 else MORE
            return STAY
        return FIRE if target == s.cannon else action
