"""Policy sketches (Andreas et al. 2017): a goal is a list of sub-policies that all goals share.

Sub-policy i acts until it chooses STOP, which hands over to the next in the list. Nothing says
when to stop but the goal's reward. STOP takes no step of the environment, so a step has one of two
forms, and PPO works on their whole probabilities:

    πᵢ(a|h)        or        πᵢ(STOP|h)·πᵢ₊₁(a|h, not STOP)

Departures from the paper: the sub-policies read one recurrent state h, the learner is PPO, and the
last sub-policy of a list cannot stop.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from algos import ppo_rnn
from algos.agent import Obs, Policy, Spec, Step, Streams
from algos.core import categorical
from algos.core.hierarchy import sketch_advance, sketch_log_probs
from algos.parts.distribution import ActionDistribution
from algos.parts.goals import GOAL, GoalConfig, GoalDirected, all_primitives, primitives_of
from algos.parts.layers import MLP
from algos.parts.spec import Actions

POSITION = "/position"
"""The entry of the observation that says how far along its list the agent is."""


@dataclass(frozen=True)
class Config(ppo_rnn.Config, GoalConfig):
    normalize_obs: Literal[False] = False  # The goal must stay one-hot.
    stop_bias: float = -2.0  # Added to the logit of STOP, so that a new sub-policy gets some time.


class SubPolicies(nn.Module):
    """Gives one choice among 2K: an action, or K more than the action that follows a STOP."""

    sketches: Tensor
    lengths: Tensor

    def __init__(self, config: Config, spec: Spec, size: int, rng: Streams) -> None:
        super().__init__()
        recipes, (self.count,) = spec.hints["recipes"], spec.actions.choices
        names, self.size, self.stop_bias = all_primitives(recipes), size, config.stop_bias
        self.policies = nn.ModuleList(
            MLP(size, config.module_hidden, self.count + 1, rng, config.activation, 0.01)
            for _ in names
        )
        lists = [[names.index(name) for name in primitives_of(goal, recipes)] for goal in recipes]
        padded = [each + [0] * (max(map(len, lists)) + 1 - len(each)) for each in lists]
        for name, values in (("sketches", padded), ("lengths", list(map(len, lists)))):
            self.register_buffer(name, torch.tensor(values, device=spec.device), persistent=False)

    def forward(self, features: Tensor, obs: Obs) -> ActionDistribution:
        h, goal, position = features[..., : self.size], obs[GOAL].argmax(-1), obs[POSITION]
        logits = torch.stack([policy(h) for policy in self.policies], dim=-2)
        logits[..., -1] += self.stop_bias
        now, following = (
            sketch_log_probs(logits, self.sketches[goal], position + i) for i in (0, 1)
        )
        stopping = now[..., -1:] + categorical.log_softmax(following[..., :-1])
        can_stop = (position + 1 < self.lengths[goal]).unsqueeze(-1).expand_as(stopping)
        mask = torch.cat([torch.ones_like(can_stop), can_stop], dim=-1)
        joint = torch.cat([now[..., :-1], stopping], dim=-1)
        return ActionDistribution(Actions((2 * self.count,)), joint, None, mask)

    def split(self, choice: Tensor, obs: Obs) -> tuple[Tensor, Tensor]:
        """The environment's action, and the position after it."""
        stops, length = choice[..., 0] // self.count, self.lengths[obs[GOAL].argmax(-1)]
        return choice % self.count, sketch_advance(obs[POSITION], stops, length=length, stop=1)


class Sketch(GoalDirected, ppo_rnn.RecurrentPPO):
    """Policy sketches: shared sub-policies, run in the order of each goal's recipe."""

    config: Config

    def __init__(self, config: Config, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        self.position = torch.zeros(spec.seeds, spec.num_envs, dtype=torch.long, device=spec.device)
        self.choice = self.position.unsqueeze(-1)

    def build_actor(self, size: int) -> nn.Module:
        return SubPolicies(self.config, self.spec, size, self.rng)

    @property
    def actor(self) -> SubPolicies:
        assert isinstance(self.network.actor, SubPolicies)
        return self.network.actor

    def begin_episodes(self, first: Tensor) -> None:
        super().begin_episodes(first)
        self.position = self.position.masked_fill(first, 0)

    def act(self, obs: Obs) -> Tensor:
        self.choice = super().act(obs | {POSITION: self.position})
        return self.choice % self.actor.count

    def observe(self, step: Step) -> None:
        obs = step.obs | {POSITION: self.position}
        super().observe(step._replace(obs=obs, action=self.choice))
        _, self.position = self.actor.split(self.choice, obs)

    def policy(self) -> Policy:
        choose, position = super().policy(), None

        def follow_sketch(obs: Obs) -> Tensor:
            nonlocal position
            if position is None:
                position = torch.zeros_like(obs[GOAL][..., 0], dtype=torch.long)
            obs = obs | {POSITION: position}
            action, position = self.actor.split(choose(obs), obs)
            return action

        return follow_sketch
