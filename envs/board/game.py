"""What the board games share: two players take turns, and the first to make a line wins.

A win pays 1 and a loss costs 1. An illegal move loses. The agent sees the `board` from the side of
the player to move: its stones, the other's, and the cells that can be played. It is also given the
`action_mask` and the `seat`, which is that player's index.

Each episode draws whether the agent moves first, and one of the `opponents`, which moves within the
agent's step:

    random    any legal move
    search    two plies: it wins if it can, and else avoids a move that lets the other win at once
    perfect   a best move, by the solved game

They pick at random among equal moves. With no opponents, the agent moves for both players.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from envs.batch import ACTION_MASK, SEAT, Array, Batch, EnvError, Outcome
from envs.chance import integer
from envs.compiled import State
from envs.jit import compiled
from envs.scripted import ScriptedEnv

PLAYERS = ("random", "search", "perfect")
RANDOM, SEARCH, PERFECT = range(3)
EMPTY, ILLEGAL = -1, -9
"""A cell otherwise holds a player's index, and a move is otherwise worth −1, 0 or 1."""


class Rules(NamedTuple):
    columns: int
    line: int
    """How many stones in a row win."""
    falls: bool
    """Whether a move names a column, down which the stone falls, and not a cell."""
    moves: Array
    """All of them, from the middle outwards."""
    opponents: Array
    expert: int
    solved: Array
    """For each board's `code`, its value to the player to move. Empty if the game is not solved."""


@compiled
def landing(board: Array, move: int, rules: Rules) -> int:
    """The cell that a move fills, or `ILLEGAL`."""
    if not rules.falls:
        return move if board[move] == EMPTY else ILLEGAL
    for cell in range(len(board) - rules.columns + move, -1, -rules.columns):
        if board[cell] == EMPTY:
            return cell
    return ILLEGAL


@compiled
def wins(board: Array, cell: int, seat: int, rules: Rules) -> bool:
    """Whether a stone of `seat` on `cell` makes a line."""
    rows, width = len(board) // rules.columns, rules.columns
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        length = 1
        for way in (-1, 1):
            row, column = cell // width + way * down, cell % width + way * right
            while 0 <= row < rows and 0 <= column < width and board[row * width + column] == seat:
                length, row, column = length + 1, row + way * down, column + way * right
        if length >= rules.line:
            return True
    return False


@compiled
def code(board: Array) -> int:
    number = 0
    for cell in range(len(board)):
        number = 3 * number + int(board[cell]) + 1
    return number


@compiled
def worth(board: Array, move: int, seat: int, player: int, rules: Rules) -> int:
    """The value of a move to one of `PLAYERS`."""
    cell = landing(board, move, rules)
    if cell == ILLEGAL or player == RANDOM:
        return min(cell, 0)
    if wins(board, cell, seat, rules):
        return 1
    board[cell], found = seat, 0
    if player == PERFECT:
        found = -int(rules.solved[code(board)])
    else:
        for reply in rules.moves:
            answer = landing(board, reply, rules)
            if answer != ILLEGAL and wins(board, answer, 1 - seat, rules):
                found = -1
    board[cell] = EMPTY
    return found


@compiled
def opponents_move(s: State, rules: Rules) -> int:
    chosen, best, equals = 0, ILLEGAL, 0
    for move in rules.moves:
        value = worth(s.board, move, s.seat, rules.opponents[s.opponent], rules)
        if value > best:
            best, equals = value, 0
        if value == best:
            equals += 1
            chosen = move if integer(s, equals) == 0 else chosen
    return chosen


@compiled
def play(s: State, move: int, rules: Rules) -> tuple[float, bool]:
    """The reward of the player who moves, and whether the game is over."""
    seat, cell = s.seat, landing(s.board, move, rules)
    s.seat = 1 - seat
    if cell == ILLEGAL:
        return -1.0, True
    s.board[cell] = seat
    s.stones += 1
    if wins(s.board, cell, seat, rules):
        return 1.0, True
    return 0.0, bool(s.stones == len(s.board))


class BoardGame(ScriptedEnv):
    """A game of lines on a board of `shape`."""

    shape: ClassVar[tuple[int, int]]
    line: ClassVar[int]
    falls: ClassVar[bool]
    strongest: ClassVar[str]
    """The best of `PLAYERS` that it has. It is the expert, and with `random` the opponents."""
    self_play: ClassVar = {"opponents": ()}
    rules: Rules

    def __init__(
        self,
        copies: int = 1,
        max_episode_steps: int | None = None,
        opponents: Sequence[str] | None = None,
    ) -> None:
        known, (rows, columns) = PLAYERS[: PLAYERS.index(self.strongest) + 1], self.shape
        opponents = ("random", self.strongest) if opponents is None else opponents
        if not isinstance(opponents, list | tuple) or any(name not in known for name in opponents):
            raise EnvError(f"opponents is a list of {', '.join(known)}: got {opponents!r}")
        count = columns if self.falls else rows * columns
        self.rules = Rules(
            columns, self.line, self.falls,
            moves=np.argsort(abs(np.arange(count) - (count - 1) / 2), kind="stable"),
            opponents=np.array([PLAYERS.index(name) for name in opponents], np.int64),
            expert=len(known) - 1,
            solved=self.solved(),
        )  # fmt: skip
        self.hints = {"line": self.line, "falls": self.falls}
        self.seats = 1 if opponents else 2
        self.cases = tuple(f"{turn} against {o}" for o in opponents for turn in ("first", "second"))
        self.fields = (
            ("board", np.int8, (rows * columns,)),
            *((name, np.int64) for name in ("seat", "stones", "opponent")),
        )
        self.action_space = spaces.Discrete(count)
        self.observation_space = spaces.Dict({
            ACTION_MASK: spaces.MultiBinary(count),
            "board": spaces.Box(0, 1, (3, rows, columns), np.uint8),
            SEAT: spaces.Box(0, 1, (1,), np.int64),
        })  # fmt: skip
        super().__init__(copies, max_episode_steps)

    def solved(self) -> Array:
        return np.zeros(0, np.int8)

    def current_cases(self) -> Array:
        return np.asarray(2 * self.state["opponent"] + self.state["seat"])

    def step(self, actions: Batch) -> Outcome:
        if self.seats == 1:
            return super().step(actions)
        signs = np.where(self.state["seat"][:, np.newaxis] == (0, 1), 1, -1)
        outcome = super().step(actions)
        return outcome._replace(seat_rewards=signs * outcome.reward[:, np.newaxis])

    @staticmethod
    @compiled
    def start(s: State, rules: Rules) -> None:
        s.board[:] = EMPTY
        s.seat = s.stones = 0
        if len(rules.opponents):
            s.opponent = integer(s, len(rules.opponents))
            if integer(s, 2):
                play(s, opponents_move(s, rules), rules)

    @staticmethod
    @compiled
    def advance(s: State, action: int, rules: Rules) -> tuple[float, bool]:
        reward, is_over = play(s, action, rules)
        if is_over or not len(rules.opponents):
            return reward, is_over
        reward, is_over = play(s, opponents_move(s, rules), rules)
        return 0.0 - reward, is_over

    @staticmethod
    @compiled
    def observe(s: State, obs: Any, rules: Rules) -> None:
        obs.seat[0], width = s.seat, rules.columns
        for cell in range(len(s.board)):
            if s.board[cell] != EMPTY:
                obs.board[0 if s.board[cell] == s.seat else 1, cell // width, cell % width] = 1
        for move in rules.moves:
            cell = landing(s.board, move, rules)
            if cell != ILLEGAL:
                obs.action_mask[move] = obs.board[2, cell // width, cell % width] = 1

    @staticmethod
    @compiled
    def expert(s: State, rules: Rules) -> int:
        """The strongest player. Of equal moves it takes the one nearest the middle number."""
        chosen, best = 0, ILLEGAL
        for move in rules.moves:
            value = worth(s.board, move, s.seat, rules.expert, rules)
            if value > best:
                chosen, best = move, value
        return chosen
