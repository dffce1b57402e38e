"""Single-seed agents and external trainers, each presented to the harness as a cohort of one."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np
import torch
from torch import Tensor

from algos.agent import (
    Agent,
    AgentConfig,
    Learner,
    Metrics,
    Obs,
    Policy,
    SingleAgent,
    Spec,
    Step,
    Streams,
    Trainer,
)
from algos.parts.nest import map_nest
from algos.plain import PlainModule
from bench.training.budgeted_env import BudgetedEnv, BudgetedVectorEnv, EnvBridge
from bench.training.global_rng import seed_global_rngs

Inner = TypeVar("Inner", bound=Learner)


def trains_alone(kind: type[Learner]) -> bool:
    """Whether each of its seeds needs a cohort to itself."""
    return issubclass(kind, SingleAgent | Trainer)


def build_agent(kind: type[Learner], config: AgentConfig, spec: Spec, rng: Streams) -> Agent:
    """An algorithm of any kind, with the methods of a cohort's agent."""
    if issubclass(kind, PlainModule):
        return kind.for_cohort(config, spec, rng)
    if issubclass(kind, SingleAgent):
        return SingleSeedAdapter(kind, config, spec, rng)
    if issubclass(kind, Trainer):
        return TrainerAdapter(kind, config, spec, rng)
    assert issubclass(kind, Agent)
    return kind(config, spec, rng)


class SeedAxisAdapter(Agent, Generic[Inner]):
    """Its state is that of `inner`, with the axis of seeds."""

    inner: Inner

    def __init__(self, config: AgentConfig, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        (self.seed,) = rng.seeds
        seed_global_rngs(self.seed)

    def state_dict(self) -> dict[str, Any]:
        return dict(_with_axis(self.inner.state_dict()))

    def policy_state(self) -> dict[str, Any]:
        return dict(_with_axis(self.inner.policy_state()))

    def result_notes(self) -> list[str]:
        return self.inner.result_notes()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.inner.load_state_dict(_without_axis(state))


class SingleSeedAdapter(SeedAxisAdapter[SingleAgent]):
    def __init__(
        self, kind: type[SingleAgent], config: AgentConfig, spec: Spec, rng: Streams
    ) -> None:
        super().__init__(config, spec, rng)
        self.inner = kind(config, spec)
        vars(self).update(expert=kind.expert, learns=kind.learns, perception=self.inner.perception)

    def begin_episodes(self, first: Tensor) -> None:
        self.inner.begin_episodes(first[0])

    def act(self, obs: Obs) -> Tensor:
        return self._actions(self.inner.act, obs)

    def observe(self, step: Step) -> None:
        self.inner.observe(_without_axis(step))

    def learn(self) -> Metrics | None:
        figures = (self.inner.learn() or {}).items()
        return {name: self._tensor(value).detach().float().mean()[None] for name, value in figures}

    def policy(self) -> Policy:
        policy = self.inner.policy()

        def choose(obs: Obs) -> Tensor:
            actions = self._actions(policy, obs)
            choose.labels = _with_axis(getattr(policy, "labels", None))  # type: ignore[attr-defined]
            return actions

        return choose

    def value(self, obs: Obs) -> Any:
        return _with_axis(self.inner.value(_without_axis(obs)))

    def goal_probabilities(self) -> Any:
        return _with_axis(self.inner.goal_probabilities())

    def _actions(self, choose: Policy, obs: Obs) -> Tensor:
        return self._tensor(choose(_without_axis(obs)))[None]

    def _tensor(self, value: Any) -> Tensor:
        return torch.as_tensor(value, device=self.spec.device)


class TrainerAdapter(SeedAxisAdapter[Trainer]):
    def __init__(self, kind: type[Trainer], config: AgentConfig, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        self.bridge = EnvBridge(spec, self.seed)
        env = BudgetedVectorEnv(self.bridge) if kind.vectorized else BudgetedEnv(self.bridge)
        self.inner = kind(config, spec, env, self.seed)
        vars(self).update(learns=kind.learns, perception=self.inner.perception)

    def policy(self) -> Policy:
        policy = self.inner.policy()

        def choose(obs: Obs) -> Tensor:
            actions = policy(self.bridge.arrays(obs))
            return self.bridge.actions(actions if isinstance(actions, tuple) else np.array(actions))

        return choose

    def _not_asked(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a Trainer owns its loop, and cannot be stepped from outside")

    act = observe = learn = _not_asked


def _on_tensors(function: Callable[[Tensor], Tensor], nest: Any) -> Any:
    return map_nest(lambda leaf: function(leaf) if isinstance(leaf, Tensor) else leaf, nest)


def _with_axis(nest: Any) -> Any:
    return _on_tensors(lambda tensor: tensor[None], nest)


def _without_axis(nest: Any) -> Any:
    return _on_tensors(lambda tensor: tensor[0], nest)
