"""Uniformly random legal actions: the baseline that scores 0 once normalised.

It learns nothing, and its evaluation is random too. Unbounded reals are standard normal.
"""

from functools import partial

from torch import Tensor

from algos.agent import Agent, Obs, Policy, Step
from algos.parts.exploration import random_actions


class Random(Agent):
    """Uniformly random actions."""

    learns = False

    def act(self, obs: Obs) -> Tensor:
        return random_actions(obs, self.spec, self.rng)

    def observe(self, step: Step) -> None:
        pass

    def learn(self) -> None:
        pass

    def policy(self) -> Policy:
        return partial(random_actions, spec=self.spec, rng=self.rng.fork("policy"))
