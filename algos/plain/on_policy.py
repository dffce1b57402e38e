"""The form of a plain algorithm that learns from rollouts."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from algos.agent import Agent, Metrics, Obs, Spec, Step, Streams
from algos.parts.nest import map_nest, tensors_in
from algos.parts.normalizers import RewardScaler
from algos.parts.rollout import Rollout, minibatches, require_minibatches
from algos.parts.settings import Count, Positive
from algos.plain.agent import PlainAgent
from algos.plain.module import PlainConfig, PlainModule


@dataclass(frozen=True)
class OnPolicyConfig(PlainConfig):
    rollout_steps: Count = 64  # Steps of each environment between updates.
    epochs: Count = 4  # Epochs over each rollout.
    minibatches: Count = 4  # Updates in each epoch.
    max_grad_norm: Positive = 0.5  # Each optimiser's gradient is clipped to this norm.
    normalize_reward: bool = True  # Divide rewards by the running std of the return.


class OnPolicyModule(PlainModule):
    """Its losses get shuffled minibatches `[B, …]` of what `prepare` makes from a rollout."""

    config: OnPolicyConfig
    memory_size = 0
    """The width of its recurrent state, if it has one.

    Then `act` and `greedy` take `(obs, memory)` and return `(action, memory)`, the rollout's
    `extras["memory"]` is the memory before each step, and minibatches are sequences `[B, T, …]`.
    """

    @abstractmethod
    def prepare(self, rollout: Step) -> Any:
        """From a rollout `[N, T, …]`, a dict or a tuple of tensors `[N, T, …]` to learn from.

        It is called without gradients, and with the weights that acted.
        """

    @classmethod
    def for_cohort(cls, config: Any, spec: Spec, rng: Streams) -> Agent:
        return RolloutAgent(cls, config, spec, rng)


class RolloutAgent(PlainAgent):
    config: OnPolicyConfig

    def __init__(self, kind: type[PlainModule], config: Any, spec: Spec, rng: Streams) -> None:
        super().__init__(kind, config, spec, rng)
        steps_in_item = 1 if self.memory_size else config.rollout_steps
        require_minibatches(config.minibatches, spec.num_envs * steps_in_item)
        self.scale_reward = RewardScaler(spec, config.gamma) if config.normalize_reward else None
        self.rollout = Rollout(config.rollout_steps)
        self.memory = self.memory_before = self.blank_memory(spec.num_envs)
        if self.memory_size:
            self.perception = "history"

    def begin_episodes(self, first: Tensor) -> None:
        if self.memory is not None:
            self.memory = self.memory.masked_fill(first.unsqueeze(-1), 0.0)

    def act(self, obs: Obs) -> Tensor:
        self.normalize.update(obs)
        self.memory_before = self.memory
        action, self.memory = self.choose("act", obs, self.memory)
        return action

    def observe(self, step: Step) -> None:
        # As the policy saw them: the statistics will move on.
        step = step._replace(obs=self.normalize(step.obs), next_obs=self.normalize(step.next_obs))
        if self.scale_reward is not None:
            step = step._replace(reward=self.scale_reward(step.reward, step.first))
        if self.memory_before is not None:
            step = step._replace(extras={"memory": self.memory_before})
        self.rollout.add(step)
        self.count_step()

    def learn(self) -> Metrics | None:
        if not self.rollout.full:
            return None
        config, batch = self.config, self._prepared(self.rollout.take())
        metrics: Metrics = {}
        progress = (self.steps - config.rollout_steps * self.spec.num_envs) / self.spec.budget
        for _ in range(config.epochs):
            for minibatch in minibatches(batch, config.minibatches, self.rng):
                metrics |= self.update(minibatch, progress)
        return self.averaged(metrics)

    @torch.no_grad()
    def _prepared(self, steps: Step) -> Any:
        obs, next_obs = (self._as_given(x, self.spec.obs) for x in (steps.obs, steps.next_obs))
        batch = self.module.call("prepare", steps._replace(obs=obs, next_obs=next_obs))
        for tensor in tensors_in(batch):
            if tensor.shape[:3] != steps.reward.shape:
                wanted, got = list(steps.reward.shape[1:]), list(tensor.shape[1:])
                raise ValueError(f"`prepare` must give tensors [N, T, …], here {wanted}: got {got}")
        return map_nest(lambda x: x.contiguous() if self.memory_size else x.flatten(1, 2), batch)
