"""Tiny tasks whose values and best actions are known. Each isolates one thing a learner must do.

An episode starts with one of two cues, and has at most two steps. There are two actions. All the
probes share their spaces, so that one cohort can train on all of them at once, a seed on each.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from envs.batch import Array
from envs.chance import integer, uniform
from envs.compiled import State
from envs.grid.tabular import Branch, Table, TabularEnv, follow, tabulate
from envs.jit import compiled

GAMMA = 0.5
"""The discount under which the values below hold."""
LEFT, RIGHT, LATER = range(3)
"""The observations, which are one-hot: the two cues, and the second step."""
LOTTERY = {-0.5: 0.25, 0.0: 0.5, 1.0: 0.25}
"""Rewards and their probabilities."""


class Turn(NamedTuple):
    cue: int
    later: bool
    action: int


def end(reward: float, probability: float = 1.0) -> list[tuple[float, bool, float]]:
    return [(reward, True, probability)]


def go_on(reward: float = 0.0) -> list[tuple[float, bool, float]]:
    return [(reward, False, 1.0)]


def sign(right: bool) -> float:
    return 1.0 if right else -1.0


class Probe(NamedTuple):
    name: str
    rule: Callable[[Turn], list[tuple[float, bool, float]]]
    """The reward, whether the episode terminates, and the probability, of each outcome."""
    values: dict[int, float]
    """Of observations, under the best policy."""
    score: float | None = None
    """The undiscounted return of the best policy, where the actions matter."""
    needs: str = "nothing"
    """What actions or values must be able to depend on."""


PROBES = (
    Probe("constant reward", lambda turn: end(1), {LEFT: 1, RIGHT: 1}),
    Probe(
        "reward by observation",
        lambda turn: end(sign(turn.cue == RIGHT)),
        {LEFT: -1, RIGHT: 1},
        needs="observation",
    ),
    Probe(
        "delayed reward",
        lambda turn: end(1) if turn.later else go_on(),
        {LEFT: GAMMA, LATER: 1},
        needs="observation",
    ),
    Probe("reward by action", lambda turn: end(sign(turn.action == 1)), {LEFT: 1}, score=1),
    Probe(
        "reward by observation and action",
        lambda turn: end(sign(turn.action == turn.cue)),
        {LEFT: 1, RIGHT: 1},
        score=1,
        needs="observation",
    ),
    # Going on pays 1 a step and is worth 2, but only to a learner that looks past the time limit.
    Probe(
        "time limit",
        lambda turn: go_on() if not turn.later else go_on(1) if turn.action else end(1.25),
        {LATER: 1 / (1 - GAMMA)},
        score=1,
        needs="observation",
    ),
    Probe(
        "return distribution",
        lambda turn: [outcome for pair in LOTTERY.items() for outcome in end(*pair)],
        {LEFT: sum(reward * probability for reward, probability in LOTTERY.items())},
    ),
    Probe(
        "memory",
        lambda turn: end(sign(turn.action == turn.cue)) if turn.later else go_on(),
        {LEFT: GAMMA, RIGHT: GAMMA},
        score=1,
        needs="history",
    ),
)


class ProbeEnv(TabularEnv):
    """The parallel environments are split into equal groups, one for each probe."""

    fields = (*TabularEnv.fields, ("probe", np.int64))
    max_episode_steps = 2
    observation_space = spaces.Box(0, 1, (3,), np.float32)
    action_space: spaces.Space[Any] = spaces.Discrete(2)

    def __init__(self, copies: int, probes: Sequence[Probe]) -> None:
        def branches(at: tuple[int, int, bool], action: int) -> list[Branch]:
            row, cue, later = at
            outcomes = probes[row].rule(Turn(cue, later, action))
            return [Branch((row, cue, True), *outcome) for outcome in outcomes]

        starts = [(row, cue, False) for row in range(len(probes)) for cue in (LEFT, RIGHT)]
        one_hot = np.eye(3, dtype=np.float32)
        self.rules, _ = tabulate(starts, 2, branches, lambda at: one_hot[LATER if at[2] else at[1]])
        super().__init__(copies)
        self.state["probe"] = np.arange(copies) * len(probes) // copies

    @staticmethod
    @compiled
    def start(s: State, rules: Table) -> None:
        s.index = 2 * s.probe + integer(s, 2)


class ContinuousProbeEnv(ProbeEnv):
    """The same probes for a real action: from −1 to 1, the second action grows ever likelier."""

    action_space = spaces.Box(-1, 1, (1,), np.float32)

    @staticmethod
    @compiled
    def advance(s: State, action: Any, rules: Table) -> tuple[float, bool]:
        return follow(s, int(uniform(s, -0.5, 0.5) < action[0]), rules)

    def expert_actions(self) -> Array:
        return np.asarray(2 * super().expert_actions()[:, np.newaxis] - 1, np.float32)
