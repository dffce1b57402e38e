"""A probabilistic policy grammar: goals are made of primitives and of other goals, softly.

Each token has a network of its own on the recurrent state h. It gives a gate σ, and weights over
the actions or over the steps of its recipe:

    f(primitive) = σ(h)·π(·|h)        f(goal) = σ(h)·Σᵢ softmaxᵢ(h)·f(stepᵢ)

The policy is f of the episode's goal, normalised, and it is trained by PPO. No STOP and no order
are needed: the gates and weights learn from h which step is due.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from algos import ppo_rnn
from algos.agent import Obs, Spec, Streams
from algos.core import categorical
from algos.core.hierarchy import grammar_log_probs
from algos.parts.distribution import ActionDistribution
from algos.parts.goals import GOAL, GoalConfig, GoalDirected, all_primitives
from algos.parts.layers import MLP


@dataclass(frozen=True)
class Config(ppo_rnn.Config, GoalConfig):
    normalize_obs: Literal[False] = False  # The goal must stay one-hot.


class Tokens(nn.Module):
    def __init__(self, config: Config, spec: Spec, size: int, rng: Streams) -> None:
        super().__init__()
        self.recipes, self.actions, self.size = spec.hints["recipes"], spec.actions, size
        primitive = config.module_hidden, spec.actions.choices[0]
        shapes = dict.fromkeys(all_primitives(self.recipes), primitive)
        shapes |= {goal: ((), len(steps)) for goal, steps in self.recipes.items()}
        self.names = list(shapes)
        self.networks = nn.ModuleList(
            MLP(size, hidden, 1 + count, rng, config.activation, output_gain=0.01)
            for hidden, count in shapes.values()
        )

    def forward(self, features: Tensor, obs: Obs) -> ActionDistribution:
        h = features[..., : self.size].contiguous()
        # Each network runs once, for all the goals that use its token.
        outputs = zip(self.names, (network(h) for network in self.networks), strict=True)
        tokens = {name: partial(_gate_and_logits, output) for name, output in outputs}
        policies = [grammar_log_probs(tokens, self.recipes, goal, h) for goal in self.recipes]
        log_probs = categorical.pick_row(torch.stack(policies, dim=-2), obs[GOAL].argmax(-1))
        return ActionDistribution(self.actions, log_probs, None)


def _gate_and_logits(output: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    return output[..., 0], output[..., 1:]


class Grammar(GoalDirected, ppo_rnn.RecurrentPPO):
    """A mixture of shared sub-policies, shaped like each goal's recipe."""

    config: Config

    def build_actor(self, size: int) -> nn.Module:
        return Tokens(self.config, self.spec, size, self.rng)
