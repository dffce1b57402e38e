"""What the games share: the screen, sticky actions, paddles and bouncing."""

from typing import ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from envs.arguments import checked_probability
from envs.chance import uniform
from envs.compiled import State
from envs.jit import compiled
from envs.scripted import ScriptedEnv

SIDE = 10
LAST = SIDE - 1
"""The bottom row, and the rightmost column."""

STAY, LESS, MORE = 0, 1, 2
"""The actions of a paddle: `LESS` is left or up, and `MORE` is right or down."""


class Rules(NamedTuple):
    sticky: float
    """The probability that the last action is repeated, in place of the one chosen."""


class Game(ScriptedEnv):
    """A game on a screen of `[channels, SIDE, SIDE]` zeros and ones."""

    channels: ClassVar[tuple[str, ...]]
    max_episode_steps = 200
    action_space = spaces.Discrete(3)

    def __init__(
        self, copies: int = 1, max_episode_steps: int | None = None, sticky: float = 0.1
    ) -> None:
        self.rules = Rules(checked_probability("sticky", sticky))
        self.fields = (("last_action", int), *self.fields)
        self.observation_space = spaces.Box(0, 1, (len(self.channels), SIDE, SIDE), np.uint8)
        super().__init__(copies, max_episode_steps)


@compiled
def stuck(s: State, action: int, rules: Rules) -> int:
    """The action that takes effect. Nothing sticks from one episode to the next."""
    if s.steps == 0 or uniform(s) >= rules.sticky:
        s.last_action = action
    return int(s.last_action)


@compiled
def slid(position: int, action: int, width: int) -> int:
    """The first cell of a paddle after an action. It stays on the screen."""
    return min(max(position + (action == MORE) - (action == LESS), 0), SIDE - width)


@compiled
def towards(position: int, target: int) -> int:
    """The action that brings a paddle nearer."""
    return STAY if target == position else MORE if target > position else LESS


@compiled
def rebound(position: int, direction: int) -> int:
    """A ball's direction along one axis, turned round if it points off the screen."""
    return direction if 0 <= position + direction <= LAST else -direction


@compiled
def folded(position: int) -> int:
    """Where a ball is that would have flown straight to `position`, but for the two walls."""
    return LAST - abs(position % (2 * LAST) - LAST)
