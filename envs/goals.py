"""Environments that draw a goal for each episode, with probabilities that an agent can set."""

from typing import Any

from envs.batch import Array
from envs.chance import integer, weighted
from envs.compiled import State
from envs.jit import compiled
from envs.scripted import ScriptedEnv


def goal_fields(goals: int) -> tuple[tuple[Any, ...], ...]:
    """What a `GoalEnv` must have among its `fields`."""
    return ("goal", int), ("has_request", bool), ("request", float, (goals,))


@compiled
def draw_goal(s: State) -> int:
    return weighted(s, s.request) if s.has_request else integer(s, len(s.request))


class GoalEnv(ScriptedEnv):
    """Its `start` sets `s.goal` by `draw_goal`, and each goal is a case."""

    def request_goals(self, probabilities: Array) -> None:
        self.state["has_request"], self.state["request"] = True, probabilities

    def current_cases(self) -> Array:
        return self.state["goal"].copy()
