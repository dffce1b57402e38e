"""Boards, with the first player's stones in blue and the second's in orange."""

from envs.board.game import EMPTY, BoardGame
from envs.compiled import State
from envs.pictures.canvas import BLUE, FLOOR, ORANGE, Canvas, board, draw


@draw.register
def _board_game(env: BoardGame, s: State) -> Canvas:
    canvas = board(*env.shape)
    for cell, seat in enumerate(s.board):
        row, column = divmod(cell, env.shape[1])
        canvas.box((column, row), 0.94, 0.94, FLOOR, rounding=0.12)
        if seat != EMPTY:
            canvas.disc((column, row), 0.36, ORANGE if seat else BLUE)
    return canvas
