"""Connect Four, on six rows and seven columns. The moves are the columns, from the left."""

from envs.board.game import BoardGame


class ConnectFour(BoardGame):
    """Drop stones to make four in a row, against random play and a two-ply search."""

    name = "connect4"
    shape, line, falls, strongest = (6, 7), 4, True, "search"
    max_episode_steps = 42
