"""Environments that are a table of transitions. The same table is played and solved."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from envs.batch import Array
from envs.chance import integer, weighted
from envs.compiled import CompiledEnv, State
from envs.jit import compiled
from envs.task import Reference

Situation = TypeVar("Situation", bound=Hashable)


class Branch(NamedTuple):
    """One thing that an action may lead to."""

    successor: Hashable
    reward: float
    terminal: bool = False
    probability: float = 1.0


class Table(NamedTuple):
    """A finite decision process. The first `starts` states are equally likely to begin it."""

    starts: int
    successor: Array
    """`[states, actions, branches]`, like the next three."""
    reward: Array
    terminal: Array
    probability: Array
    obs: Array
    """`[states, features]`."""


def tabulate(
    starts: Sequence[Situation],
    actions: int,
    branches: Callable[[Situation, int], Sequence[Branch]],
    features: Callable[[Situation], Array],
) -> tuple[Table, list[Situation]]:
    """The table of all that can be reached from `starts`, and the situation behind each state."""
    situations = list(starts)
    index: dict[Hashable, int] = {situation: i for i, situation in enumerate(situations)}
    entries = []
    playable, known = list(starts), set(starts)
    for situation in playable:  # Grows as successors are found.
        for action in range(actions):
            for k, branch in enumerate(branches(situation, action)):
                successor = cast(Situation, branch.successor)
                if successor not in index:
                    index[successor] = len(situations)
                    situations.append(successor)
                if not branch.terminal and successor not in known:
                    known.add(successor)
                    playable.append(successor)
                entries.append((index[situation], action, k, index[successor], *branch[1:]))

    state_, action_, k_, *columns = zip(*entries, strict=True)
    arrays = []
    for column, dtype in zip(columns, (np.int64, np.float64, np.bool_, np.float64), strict=True):
        arrays.append(np.zeros((len(situations), actions, max(k_) + 1), dtype))
        arrays[-1][state_, action_, k_] = column
    obs = np.stack([features(situation) for situation in situations])
    return Table(len(starts), *arrays, obs), situations  # type: ignore[call-arg]


class Solution(NamedTuple):
    """The best that can be done in a `Table`, without discounting."""

    values: Array
    """`[states]`: the expected return with the whole horizon to go."""
    actions: Array
    """`[k, states]`: what to do with k + 1 steps to go. The last row holds for any more."""


def solve(table: Table, horizon: int) -> Solution:
    """By backward induction, which stops early once more time is of no use."""
    values, actions = np.zeros(len(table.reward)), list[Array]()
    for _ in range(horizon):
        future = np.where(table.terminal, 0.0, values[table.successor])
        q = (table.probability * (table.reward + future)).sum(axis=2)
        values, previous, best = q.max(axis=1), values, q.argmax(axis=1).astype(np.uint8)
        if actions:  # Of equal actions, keep the one that was best with less time: it is no detour.
            best = np.where(q[np.arange(len(q)), actions[-1]] == values, actions[-1], best)
        actions.append(best)
        if np.array_equal(values, previous):
            break
    return Solution(values, np.stack(actions))


@compiled
def follow(s: State, action: int, rules: Table) -> tuple[float, bool]:
    """Move `s` along one of the action's branches."""
    branch = s.index, action, weighted(s, rules.probability[s.index, action])
    s.index = s.arrival = rules.successor[branch]
    return rules.reward[branch], rules.terminal[branch]


class TabularEnv(CompiledEnv):
    """Plays the `Table` in `rules`. Its expert is the optimal policy."""

    fields: tuple[tuple[Any, ...], ...] = (("index", np.int64), ("arrival", np.int64))
    """The state now, and the one that the latest step led to. They differ after a restart."""
    rules: Table

    @staticmethod
    @compiled
    def start(s: State, rules: Table) -> None:
        s.index = integer(s, rules.starts)

    @staticmethod
    @compiled
    def advance(s: State, action: Any, rules: Table) -> tuple[float, bool]:
        return follow(s, action, rules)

    @staticmethod
    @compiled
    def observe(s: State, obs: Array, rules: Table) -> None:
        for feature in range(len(obs)):
            obs[feature] = rules.obs[s.index, feature]

    @cached_property
    def solution(self) -> Solution:
        return solve(self.rules, self.max_episode_steps)

    def expert_actions(self) -> Array:
        plans, left = self.solution.actions, self.max_episode_steps - self.state["steps"]
        # Past the limit, where a Gymnasium wrapper may go, row −1 plans for the longest time.
        return np.asarray(plans[left.clip(0, len(plans)) - 1, self.state["index"]], np.int64)

    def reference(self) -> Reference | None:
        return Reference(float(self.solution.values[: self.rules.starts].mean()), "exact optimum")
