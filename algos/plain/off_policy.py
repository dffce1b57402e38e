"""The form of a plain algorithm that learns from a replay buffer."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from algos.agent import Agent, Metrics, Obs, Spec, Step, Streams
from algos.parts.exploration import random_actions
from algos.parts.replay import Replay
from algos.parts.schedules import times_due
from algos.parts.settings import Count, Steps
from algos.plain.agent import PlainAgent
from algos.plain.module import PlainConfig, PlainModule


@dataclass(frozen=True)
class OffPolicyConfig(PlainConfig):
    num_envs: Count = 16  # Parallel environments of each seed.
    n_step: Count = 1  # Rewards summed before the target bootstraps.
    buffer_size: Count = 100_000  # The replay buffer's capacity, in steps.
    batch_size: Count = 128  # Transitions in an update.
    learning_starts: Steps = 1000  # Steps before the first update.
    random_warm_up: bool = False  # Act uniformly until then.
    train_every: Count = 16  # Steps between rounds of updates.
    updates_per_train: Count = 1  # Updates in a round.


class OffPolicyModule(PlainModule):
    """Its losses get `Transitions` `[B, …]`, sampled uniformly from the replay buffer."""

    config: OffPolicyConfig

    @classmethod
    def for_cohort(cls, config: Any, spec: Spec, rng: Streams) -> Agent:
        return ReplayAgent(cls, config, spec, rng)


class ReplayAgent(PlainAgent):
    config: OffPolicyConfig

    def __init__(self, kind: type[PlainModule], config: Any, spec: Spec, rng: Streams) -> None:
        super().__init__(kind, config, spec, rng)
        if self.memory_size:
            raise ValueError("only an `OnPolicyModule` can have a `memory_size`")
        self.replay = Replay(spec, config.buffer_size, config.gamma, config.n_step)

    def act(self, obs: Obs) -> Tensor:
        if self.config.random_warm_up and self.steps < self.config.learning_starts:
            return random_actions(obs, self.spec, self.rng)
        return self.choose("act", obs, None)[0]

    def observe(self, step: Step) -> None:
        self.normalize.update(step.obs)
        self.replay.add(step)
        self.count_step()

    def learn(self) -> Metrics | None:
        config, metrics = self.config, dict[str, Any]()
        if self.steps < config.learning_starts or not len(self.replay):
            return None
        rounds = times_due(config.train_every, self.steps - self.spec.num_envs, self.steps)
        for _ in range(rounds * config.updates_per_train):
            batch = self.replay.sample(config.batch_size, self.rng)
            batch = batch._replace(obs=self.seen(batch.obs), next_obs=self.seen(batch.next_obs))
            metrics |= self.update(batch, self.steps / self.spec.budget)
        return self.averaged(metrics)
