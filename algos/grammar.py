"""A probabilistic policy grammar: goals are made of primitives and of other goals, softly.

Each token has a network of its own on the recurrent state h. It gives a gate σ, and weights over
the actions or over the steps of its recipe:

    f(primitive) = σ(h)·π(·|h)        f(goal) = σ(h)·Σᵢ softmaxᵢ(h)·f(stepᵢ)

The policy is f of the episode's goal, normalised, and it is trained by PPO. No STOP and no order
are needed: the gates and weights learn from h which step is due.
"""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from algos import ppo_rnn
from algos.agent import Obs, Spec, Streams
from algos.core.hierarchy import grammar_log_probs
from algos.parts.distribution import ActionDistribution
from algos.parts.goals import GOAL, GoalConfig, GoalDirected, all_primitives
from algos.parts.layers import MLP


@dataclass(frozen=True)
class Config(ppo_rnn.Config, GoalConfig):
    normalize_obs: Literal[False] = False  # The goal must stay one-hot.


class Token(nn.Module):
    """From h, the gate's logit and the logits of its actions or steps."""

    def __init__(self, mlp: MLP) -> None:
        super().__init__()
        self.mlp = mlp

    def forward(self, h: Tensor) -> tuple[Tensor, Tensor]:
        gate, logits = self.mlp(h).tensor_split([1], dim=-1)
        return gate.squeeze(-1), logits


class Tokens(nn.Module):
    def __init__(self, config: Config, spec: Spec, size: int, rng: Streams) -> None:
        super().__init__()
        self.recipes, self.actions, self.size = spec.hints["recipes"], spec.actions, size
        primitive = config.module_hidden, spec.actions.choices[0]
        shapes = dict.fromkeys(all_primitives(self.recipes), primitive)
        shapes |= {goal: ((), len(steps)) for goal, steps in self.recipes.items()}
        self.names = list(shapes)
        self.networks = nn.ModuleList(
            Token(MLP(size, hidden, 1 + count, rng, config.activation, output_gain=0.01))
            for hidden, count in shapes.values()
        )

    def forward(self, features: Tensor, obs: Obs) -> ActionDistribution:
        h = features[..., : self.size].contiguous()
        tokens = dict(zip(self.names, self.networks, strict=True))
        policies = grammar_log_probs(tokens, self.recipes, list(self.recipes), h)
        log_probs = (policies * obs[GOAL].unsqueeze(-1)).sum(-2)
        return ActionDistribution(self.actions, log_probs, None)


class Grammar(GoalDirected, ppo_rnn.RecurrentPPO):
    """Policy grammar: a mixture of shared sub-policies that follows each goal's recipe."""

    config: Config

    def build_actor(self, size: int) -> nn.Module:
        return Tokens(self.config, self.spec, size, self.rng)
