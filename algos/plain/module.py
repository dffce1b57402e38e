"""An algorithm as one `nn.Module`: a seed's networks, its acting and its losses."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.optim import Optimizer

from algos.agent import Agent, AgentConfig, Learner, Obs, Spec, Streams
from algos.parts.settings import Fraction, Positive


@dataclass(frozen=True)
class PlainConfig(AgentConfig):
    gamma: Fraction = 0.99  # Discount factor.
    anneal_lr: bool = True  # Anneal every learning rate linearly to 0 over the budget.
    max_grad_norm: Positive = 10.0  # Each optimiser's gradient is clipped to this norm.
    normalize_obs: bool = True  # Standardise vector observations by running statistics.


class PlainModule(nn.Module, Learner):
    """No tensor has a seed axis. Observations are floats `[B, …]`, images in [0, 1].

    The methods run eagerly, for all seeds at once, so numbers and branches behave as in a plain
    loop. Code that reads a tensor's value into Python runs seed by seed, and a note says where.
    """

    config: PlainConfig
    batched: ClassVar[bool] = True
    """False runs it seed by seed from the start."""
    flatten_obs: ClassVar[bool] = False
    """True gives it any observation as one vector, which its `spec.obs` then describes."""

    def __init__(self, config: Any, spec: Spec) -> None:
        super().__init__()
        self.config, self.spec = config, spec
        self.steps = 0
        """The environment steps so far. It is kept up to date for you."""

    @property
    def progress(self) -> float:
        """The fraction of the budget that is spent."""
        return self.steps / self.spec.budget

    @abstractmethod
    def optimizers(self) -> dict[Callable[[Any], Any], Optimizer]:
        """Each of its loss methods, with the optimiser that minimises it. They step in this order.

        A loss method takes a batch. It returns a loss, which is averaged, or that and a dict of
        metrics, or None to skip the step.
        """

    @abstractmethod
    def act(self, obs: Obs) -> Any:
        """Exploring actions, `[B]` or `[B, action size]`."""

    @abstractmethod
    def greedy(self, obs: Obs) -> Any:
        """The actions that are evaluated, unless `eval_greedy` is false. It changes no state."""

    def after_update(self) -> None:
        """Called without gradients when all optimisers have stepped: move target networks here."""

    def value(self, obs: Obs) -> Tensor | None:
        """Its estimate `[B]` of the discounted return, if it has one. Probes check it."""
        return None

    @classmethod
    @abstractmethod
    def for_cohort(cls, config: Any, spec: Spec, rng: Streams) -> Agent:
        """The agent that trains it. Each of the two forms has its own."""
