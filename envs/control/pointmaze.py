"""A puck is pushed through a maze, to one of several goals that is drawn for each episode.

The agent sees its position, its velocity and the goal's position: x to the right and y down, each
scaled to [−1, 1]. The goal pays 1 and ends the episode. Every other step costs 0.01.
"""

import math
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from envs.batch import Array, EnvError
from envs.chance import integer, uniform
from envs.compiled import State
from envs.control.physics import clipped
from envs.goals import GoalEnv, draw_goal, goal_fields
from envs.jit import compiled
from envs.maps import cells_of, parse_map

TOP_SPEED = 0.4
"""In cells for each step, along each axis."""
GRIP = 0.4
"""The share of the gap to the velocity asked for that a step closes."""
GOAL_RADIUS = 0.45
STEP_COST = 0.01


class Maze(NamedTuple):
    """Cell (row, column) reaches from x = column to column + 1, and from y = row to row + 1."""

    walls: Array
    starts: Array
    """`[starts, 2]`: the x and y of their centres, like `goals`."""
    goals: Array
    waypoints: Array
    """`[goals, rows, columns, 2]`: the centre of the next cell on a shortest way."""


def waypoints_to(goal: tuple[int, int], walls: Array) -> Array:
    """By breadth-first search. A cell from which no way leads has NaN."""
    waypoints = np.full((*walls.shape, 2), np.nan)
    waypoints[goal] = goal[1] + 0.5, goal[0] + 0.5
    reached = [goal]
    for row, column in reached:  # Grows as cells are found.
        for cell in ((row - 1, column), (row, column + 1), (row + 1, column), (row, column - 1)):
            if not is_blocked(walls, cell[1], cell[0]) and np.isnan(waypoints[cell][0]):
                waypoints[cell] = column + 0.5, row + 0.5
                reached.append(cell)
    return waypoints


@compiled
def is_blocked(walls: Array, x: float, y: float) -> bool:
    inside = 0 <= y < walls.shape[0] and 0 <= x < walls.shape[1]
    return not inside or walls[int(y), int(x)]


class PointMaze(GoalEnv):
    """Push a puck through a maze to the goal that it is shown."""

    name = "pointmaze"
    layout = """
        G..#..G
        .#.#.#.
        .#.S...
        .#.S.#.
        G#...#G
    """
    rules: Maze
    tiles: Array
    hints = MappingProxyType({"position": (0, 1), "goal": (4, 5)})
    max_episode_steps = 100
    action_space = spaces.Box(-1, 1, (2,), np.float32)
    observation_space = spaces.Box(-1, 1, (6,), np.float32)

    def __init__(
        self, copies: int = 1, max_episode_steps: int | None = None, layout: str | None = None
    ) -> None:
        self.tiles = parse_map(self.layout if layout is None else layout, "#.SG")
        walls, goals = self.tiles == "#", cells_of(self.tiles, "G")
        waypoints = np.array([waypoints_to(goal, walls) for goal in goals])
        if not goals or np.isnan(waypoints[:, self.tiles == "S"]).any():
            raise EnvError("a maze needs a goal, G, and a way from every start to every goal")
        centres = (np.argwhere(self.tiles == letter)[:, ::-1] + 0.5 for letter in "SG")
        self.rules = Maze(walls, *map(np.ascontiguousarray, centres), waypoints)  # type: ignore[call-arg]
        self.goals = len(goals)
        self.cases = tuple(f"goal {number}" for number in range(self.goals))
        self.fields = (
            *((name, float) for name in ("x", "y", "dx", "dy")),
            *goal_fields(self.goals),
        )
        super().__init__(copies, max_episode_steps)

    def positions(self) -> Array:
        return np.stack([self.state["x"] - 0.5, self.state["y"] - 0.5], axis=1)

    @staticmethod
    @compiled
    def start(s: State, rules: Maze) -> None:
        start = integer(s, len(rules.starts))
        s.x = rules.starts[start, 0] + uniform(s, -0.4, 0.4)
        s.y = rules.starts[start, 1] + uniform(s, -0.4, 0.4)
        s.dx = s.dy = 0.0
        s.goal = draw_goal(s)

    @staticmethod
    @compiled
    def advance(s: State, action: Array, rules: Maze) -> tuple[float, bool]:
        s.dx += GRIP * (TOP_SPEED * clipped(action[0], 1.0) - s.dx)
        s.dy += GRIP * (TOP_SPEED * clipped(action[1], 1.0) - s.dy)
        # One axis after the other, so that the puck slides along walls and cuts no corner.
        if is_blocked(rules.walls, s.x + s.dx, s.y):
            s.dx = 0.0
        s.x += s.dx
        if is_blocked(rules.walls, s.x, s.y + s.dy):
            s.dy = 0.0
        s.y += s.dy
        distance = math.hypot(rules.goals[s.goal, 0] - s.x, rules.goals[s.goal, 1] - s.y)
        return (1.0, True) if distance < GOAL_RADIUS else (-STEP_COST, False)

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Maze) -> None:
        height, width = rules.walls.shape
        obs[0], obs[1] = 2 * s.x / width - 1, 2 * s.y / height - 1
        obs[2], obs[3] = s.dx / TOP_SPEED, s.dy / TOP_SPEED
        obs[4] = 2 * rules.goals[s.goal, 0] / width - 1
        obs[5] = 2 * rules.goals[s.goal, 1] / height - 1

    @staticmethod
    @compiled
    def expert(s: State, rules: Maze) -> tuple[float, float]:
        """Push at full strength towards the next cell on a shortest way."""
        waypoint = rules.waypoints[s.goal, int(s.y), int(s.x)]
        x, y = waypoint[0] - s.x, waypoint[1] - s.y
        longer = max(abs(x), abs(y), 1e-9)
        return x / longer, y / longer
