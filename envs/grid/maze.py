"""A long maze in which nothing but the goal pays: random actions hardly ever get there."""

from envs.grid.gridworld import GridWorld


class Maze(GridWorld):
    """Find a goal 41 steps away, with no reward to point the way."""

    name = "maze"
    step_cost = 0.0
    layout = """
        S.....#......
        .####.#.####.
        ....#.#.#....
        #####...#.##.
        ....#####.#..
        .####.....#.#
        .#....#####..
        .#.####...##.
        .#.#....#....
        .#.#.##.####.
        ...#.G#.####.
    """
