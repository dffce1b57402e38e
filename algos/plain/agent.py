"""What both forms' agents share: the lifted module, its optimisers, acting and one update."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from algos.agent import Agent, Metrics, Obs, Policy, Spec, Streams
from algos.parts.encoders import flat_size, flattened
from algos.parts.lifting import Lifted
from algos.parts.lifting.global_rngs import draw_seeds
from algos.parts.lifting.hooks import prepared
from algos.parts.normalizers import ObsNormalizer
from algos.parts.spec import Feature, batch_shape
from algos.plain.configs import one_seeds_config
from algos.plain.module import PlainConfig, PlainModule
from algos.plain.optimizers import cohort_optimizers


class PlainAgent(Agent):
    config: PlainConfig

    def __init__(self, kind: type[PlainModule], config: Any, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        one_seed, (own, select) = replace(spec, seeds=1), one_seeds_config(config, spec.device)
        if kind.flatten_obs:
            one_seed = replace(one_seed, obs=Feature((flat_size(spec.obs),)))
        self._as_given = prepared if one_seed.obs == spec.obs else flattened
        self.module = Lifted(lambda: kind(own, one_seed), rng, draw_seeds(rng), select)
        self.optimizers = cohort_optimizers(self.module, config.max_grad_norm)
        self.normalize = ObsNormalizer(spec, config.normalize_obs)
        self.steps = 0
        first: Any = self.module.builds[0].root
        self.perception, self.memory_size = first.perception, getattr(first, "memory_size", 0)
        vars(self).update(expert=kind.expert, learns=kind.learns)
        self._has_after_update = kind.after_update is not PlainModule.after_update

    def policy_state(self) -> dict[str, Any]:
        state = super().policy_state()
        del state["optimizers"]
        return state

    def seen(self, obs: Obs) -> Obs:
        """Raw observations, as the module gets them."""
        return self._as_given(self.normalize(obs), self.spec.obs)

    def count_step(self) -> None:
        self.steps += self.spec.num_envs
        self.module.steps = self.steps

    def choose(self, method: str, obs: Obs, memory: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The actions, and the memory after them."""
        if memory is None:
            return self.module.call(method, self.seen(obs)), None
        action, memory = self.module.call(method, self.seen(obs), memory)
        return action, memory

    def blank_memory(self, rows: int) -> Tensor | None:
        shape = self.spec.seeds, rows, self.memory_size
        return torch.zeros(shape, device=self.spec.device) if self.memory_size else None

    def policy(self) -> Policy:
        method, memory = "greedy" if self.config.eval_greedy else "act", None

        @torch.no_grad()
        def choose(obs: Obs) -> Tensor:
            nonlocal memory
            if memory is None:
                memory = self.blank_memory(batch_shape(obs, self.spec.obs)[1])
            action, memory = self.choose(method, obs, memory)
            return action

        return choose

    @torch.no_grad()
    def value(self, obs: Obs) -> Tensor | None:
        return None if self.memory_size else self.module.call("value", self.seen(obs))

    def result_notes(self) -> list[str]:
        return self.module.one_seed().result_notes()  # type: ignore[operator, no-any-return]

    def update(self, batch: Any, progress: float) -> Metrics:
        """One step of each optimiser, with the learning rates due at this part of the budget."""
        metrics: Metrics = {}
        scale = 1 - progress if self.config.anneal_lr else 1.0
        for name, optimizer in self.optimizers.items():
            result = self.module.call(name, batch)
            # `backward` cannot be batched, so only a module that runs seed by seed has called it.
            if self.module.reason and any(p.grad is not None for p in optimizer.parameters):
                raise RuntimeError(f"`{name}` must return its loss, and not call `backward`")
            if result is None:
                continue
            loss, *rest = result if isinstance(result, tuple) else (result, {})
            if len(rest) != 1 or not isinstance(others := rest[0], dict):
                raise TypeError(f"`{name}` must return a loss, or a loss and a dict of metrics")
            if not isinstance(loss, Tensor) or not loss.requires_grad:
                raise TypeError(f"`{name}` must return a tensor that depends on the weights")
            optimizer.minimize(loss, scale)
            metrics |= {name: loss, **others}
        if self._has_after_update:
            with torch.no_grad():
                self.module.call("after_update")
        return metrics

    def averaged(self, metrics: dict[str, Any]) -> Metrics | None:
        """Each metric's mean within its seed. One that is a number holds for all seeds."""
        seeds, found = self.spec.seeds, {}
        for name, value in metrics.items():
            if not isinstance(value, Tensor):
                value = torch.full((seeds,), float(value), device=self.spec.device)
            value = value.detach().to(self.spec.device, torch.float32)
            found[name] = value if value.ndim == 1 else value.reshape(seeds, -1).mean(1)
        return found or None
