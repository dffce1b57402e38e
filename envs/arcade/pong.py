"""Table tennis against a slow scripted opponent. Actions: stay, up, down.

The agent's paddle is on the right. Its ends send the ball off at an angle, and its middle sends it
straight; the rival's angles are random. The channel `heading` marks the ball's next cell.
"""

from envs.arcade.game import LAST, SIDE, Game, Rules, folded, rebound, slid, stuck, towards
from envs.batch import Array
from envs.chance import integer, uniform
from envs.compiled import State
from envs.jit import compiled

PADDLE, BALL, HEADING, RIVAL = range(4)
PADDLE_LENGTH = 3
RIVAL_COLUMN, OWN_COLUMN = 1, LAST - 1
RIVAL_PACE = 0.5
"""The probability that the rival moves in a step."""


@compiled
def serve(s: State) -> None:
    s.x, s.y = RIVAL_COLUMN + 1, integer(s, SIDE)
    s.dx, s.dy = 1, rebound(s.y, integer(s, 3) - 1)


class Pong(Game):
    """Play points against a scripted rival. One won pays 1, and one lost costs 1."""

    name = "pong"
    channels = ("paddle", "ball", "heading", "rival")
    fields = tuple((name, int) for name in ("paddle", "rival", "x", "y", "dx", "dy"))

    @staticmethod
    @compiled
    def start(s: State, rules: Rules) -> None:
        s.paddle = s.rival = (SIDE - PADDLE_LENGTH) // 2
        serve(s)

    @staticmethod
    @compiled
    def advance(s: State, action: int, rules: Rules) -> tuple[float, bool]:
        s.paddle = slid(s.paddle, stuck(s, action, rules), PADDLE_LENGTH)
        if uniform(s) < RIVAL_PACE:
            s.rival = slid(s.rival, towards(s.rival + 1, s.y), PADDLE_LENGTH)
        s.x, s.y = s.x + s.dx, s.y + s.dy
        if s.x == OWN_COLUMN and 0 <= s.y - s.paddle < PADDLE_LENGTH:
            s.dx, s.dy = -1, s.y - s.paddle - 1
        elif s.x == RIVAL_COLUMN and 0 <= s.y - s.rival < PADDLE_LENGTH:
            s.dx, s.dy = 1, integer(s, 3) - 1
        elif s.x == 0 or s.x == LAST:
            point = 1.0 if s.x == 0 else -1.0
            serve(s)
            return point, False
        s.dy = rebound(s.y, s.dy)
        return 0.0, False

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Rules) -> None:
        for cell in range(PADDLE_LENGTH):
            obs[PADDLE, s.paddle + cell, OWN_COLUMN] = obs[RIVAL, s.rival + cell, RIVAL_COLUMN] = 1
        obs[BALL, s.y, s.x] = obs[HEADING, s.y + s.dy, s.x + s.dx] = 1

    @staticmethod
    @compiled
    def expert(s: State, rules: Rules) -> int:
        """Return the ball at the angle that makes the rival run farthest."""
        if s.dx < 0:
            return towards(s.paddle, (SIDE - PADDLE_LENGTH) // 2)
        arrival = folded(s.y + (OWN_COLUMN - s.x) * s.dy)
        best, widest = 0, -1
        for angle in (-1, 1, 0):
            paddle = arrival - 1 - angle
            gap = abs(folded(arrival + (OWN_COLUMN - RIVAL_COLUMN) * angle) - arrival)
            if 0 <= paddle <= SIDE - PADDLE_LENGTH and gap > widest:
                best, widest = paddle, gap
        return towards(s.paddle, best)
