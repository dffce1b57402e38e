"""Tic-tac-toe. The moves are the cells, in reading order."""

from functools import cache

import numpy as np

from envs.batch import Array
from envs.board.game import EMPTY, BoardGame, code

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))


class TicTacToe(BoardGame):
    """Make three in a row, against random and perfect play."""

    name = "tictactoe"
    shape, line, falls, strongest = (3, 3), 3, False, "perfect"
    max_episode_steps = 9

    def solved(self) -> Array:
        return _solved()


@cache
def _solved() -> Array:
    table = np.zeros(3**9, np.int8)

    @cache
    def negamax(board: tuple[int, ...], seat: int) -> int:
        if any(board[a] == board[b] == board[c] != EMPTY for a, b, c in LINES):
            return -1
        free = (cell for cell in range(9) if board[cell] == EMPTY)
        after = ((*board[:cell], seat, *board[cell + 1 :]) for cell in free)
        value = max((-negamax(each, 1 - seat) for each in after), default=0)
        table[code(np.array(board))] = value
        return value

    negamax((EMPTY,) * 9, 0)
    return table
