"""A crafting world, after Andreas et al. 2017: gather materials, and work them at workshops.

The 10×10 map has a wall around it, and is drawn anew for each episode: three each of wood, grass
and iron, and two of each workshop. The actions are up, right, down, left and USE. USE picks up the
material underfoot or, in a workshop, makes all that the inventory allows there. The episode's goal
pays 1 and ends it.

The agent sees the 5×5 `window` around it, with a channel for each kind of thing, its `inventory`,
and the `goal`, one-hot.
"""

from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from envs.batch import Array
from envs.chance import integer
from envs.compiled import State
from envs.goals import GoalEnv, draw_goal, goal_fields
from envs.grid.gridworld import MOVES, heading
from envs.jit import compiled

RECIPES = {
    "plank": ("wood", "toolshed"),
    "stick": ("wood", "workbench"),
    "cloth": ("grass", "factory"),
    "rope": ("grass", "toolshed"),
    "bridge": ("iron", "wood", "factory"),
    "shears": ("stick", "iron", "workbench"),
}
"""The ingredients of each goal, and then its workshop."""
MATERIALS, WORKSHOPS = ("wood", "grass", "iron"), ("toolshed", "workbench", "factory")
ITEMS, THINGS = (*MATERIALS, *RECIPES), (*MATERIALS, *WORKSHOPS, "wall")
PLACED = (0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 5)
"""Of `THINGS`."""
NOTHING, WALL, FIRST_GOAL = -1, THINGS.index("wall"), len(MATERIALS)
SIDE, SIGHT, USE = 10, 2, len(MOVES)


class Book(NamedTuple):
    needs: Array
    """`[goals, items]`."""
    workshops: Array
    """`[goals]`, of `THINGS`."""


@compiled
def free_cell(s: State) -> tuple[int, int]:
    while True:
        row, column = integer(s, SIDE), integer(s, SIDE)
        if s.things[row, column] == NOTHING:
            return row, column


@compiled
def missing(s: State, goal: int, rules: Book) -> int:
    """The first ingredient of a goal that the inventory lacks, or `NOTHING`."""
    for item in range(len(s.inventory) - 1, -1, -1):
        if s.inventory[item] < rules.needs[goal, item]:
            return item
    return NOTHING


@compiled
def use(s: State, rules: Book) -> None:
    thing = s.things[s.row, s.column]
    if NOTHING < thing < FIRST_GOAL:
        s.inventory[thing] += 1
        s.things[s.row, s.column] = NOTHING
    for goal in range(len(rules.workshops)):
        if rules.workshops[goal] == thing and missing(s, goal, rules) == NOTHING:
            for item in range(len(s.inventory)):
                s.inventory[item] -= rules.needs[goal, item]
            s.inventory[FIRST_GOAL + goal] += 1
            if goal == s.goal:  # Or a stick would go straight into shears.
                return


class Crafting(GoalEnv):
    """Gather materials and work them at the right workshops, to make one of six things."""

    name = "crafting"
    rules = Book(
        np.array([[recipe.count(item) for item in ITEMS] for recipe in RECIPES.values()]),
        np.array([THINGS.index(recipe[-1]) for recipe in RECIPES.values()]),
    )
    hints = MappingProxyType({"recipes": RECIPES})
    goals, cases = len(RECIPES), tuple(RECIPES)
    fields = (
        ("things", np.int8, (SIDE, SIDE)),
        ("inventory", np.int64, (len(ITEMS),)),
        ("row", np.int64),
        ("column", np.int64),
        *goal_fields(goals),
    )
    max_episode_steps = 100
    action_space = spaces.Discrete(USE + 1)
    observation_space = spaces.Dict(
        goal=spaces.Box(0, 1, (len(RECIPES),), np.float32),
        inventory=spaces.Box(0, 1, (len(ITEMS),), np.float32),
        window=spaces.Box(0, 1, (len(THINGS) * (2 * SIGHT + 1) ** 2,), np.float32),
    )

    @staticmethod
    @compiled
    def start(s: State, rules: Book) -> None:
        s.things[:] = WALL
        s.things[1:-1, 1:-1] = NOTHING
        for thing in PLACED:
            s.things[free_cell(s)] = thing
        s.row, s.column = free_cell(s)
        s.inventory[:] = 0
        s.goal = draw_goal(s)

    @staticmethod
    @compiled
    def advance(s: State, action: int, rules: Book) -> tuple[float, bool]:
        if action == USE:
            use(s, rules)
        elif s.things[s.row + MOVES[action][0], s.column + MOVES[action][1]] != WALL:
            s.row += MOVES[action][0]
            s.column += MOVES[action][1]
        is_made = bool(s.inventory[FIRST_GOAL + s.goal] > 0)
        return (1.0 if is_made else 0.0), is_made

    @staticmethod
    @compiled
    def observe(s: State, obs: Any, rules: Book) -> None:
        obs.goal[s.goal] = 1
        for item in range(len(s.inventory)):
            obs.inventory[item] = min(s.inventory[item], 1)
        width = 2 * SIGHT + 1
        for cell in range(width * width):
            row, column = s.row + cell // width - SIGHT, s.column + cell % width - SIGHT
            thing = s.things[row, column] if 0 <= row < SIDE and 0 <= column < SIDE else WALL
            if thing != NOTHING:
                obs.window[int(thing) * width * width + cell] = 1

    @staticmethod
    @compiled
    def expert(s: State, rules: Book) -> int:
        """Knows the whole map, and walks to the nearest of what it needs next."""
        goal, wanted = s.goal, missing(s, s.goal, rules)
        if wanted >= FIRST_GOAL:
            goal = wanted - FIRST_GOAL
            wanted = missing(s, goal, rules)
        if wanted == NOTHING:
            wanted = rules.workshops[goal]
        down, right = SIDE, SIDE
        for row in range(SIDE):
            for column in range(SIDE):
                is_nearer = abs(row - s.row) + abs(column - s.column) < abs(down) + abs(right)
                if s.things[row, column] == wanted and is_nearer:
                    down, right = row - s.row, column - s.column
        return USE if down == right == 0 else heading(down, right)
