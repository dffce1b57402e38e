"""Categorical DQN (Bellemare et al. 2017, "A Distributional Perspective on RL").

DQN with a distribution p over fixed returns z₁ … z_N in place of their mean. The target moves each
atom to r + γ·zⱼ, shares its probability p̄ⱼ(s′, a′) between the two nearest atoms, and the loss is
the cross-entropy with that. Returns beyond `v_min` and `v_max` are clipped, so set these for the
task; the result has a note if training met any. It departs from its paper as `dqn` does.
`huber_delta` is unused.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from algos import dqn
from algos.agent import Spec, Step, Streams
from algos.core.value_losses import categorical_projection, cross_entropy
from algos.parts.off_policy import Fit
from algos.parts.q_network import QNetwork, atoms_of
from algos.parts.replay import Transitions
from algos.parts.return_range import ReturnRange
from algos.parts.settings import Count


@dataclass(frozen=True)
class Config(dqn.Config):
    atoms: Count = 51  # N, the returns that are given a probability.
    v_min: float = -10.0  # The lowest of them.
    v_max: float = 10.0  # The highest.

    def __post_init__(self) -> None:
        if self.atoms < 2 or self.v_min >= self.v_max:
            raise ValueError("atoms must be at least 2, and v_min below v_max")


class C51(dqn.DQN):
    """Categorical DQN, which learns the return's distribution."""

    config: Config

    def __init__(self, config: Config, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        self.support = torch.linspace(config.v_min, config.v_max, config.atoms, device=spec.device)
        self.returns_seen = ReturnRange(spec, config.gamma, config.v_min, config.v_max)

    def build_network(self) -> nn.Module:
        c = self.config
        return QNetwork(self.spec, self.rng, c.hidden, c.activation, c.dueling, c.atoms)

    def action_values(self, outputs: Tensor) -> Tensor:
        return (outputs.softmax(-1) * self.support).sum(-1)

    def observe(self, step: Step) -> None:
        super().observe(step)
        self.returns_seen.add(step)

    def result_notes(self) -> list[str]:
        c, (lowest, highest) = self.config, self.returns_seen.extremes()
        slack = (c.v_max - c.v_min) / (c.atoms - 1) / 2  # As near as any return is to an atom.
        beyond = [f"down to {lowest:.3g}"] if lowest < c.v_min - slack else []
        beyond += [f"up to {highest:.3g}"] if highest > c.v_max + slack else []
        note = (
            f"Discounted returns {' and '.join(beyond)} lie outside v_min..v_max "
            f"({c.v_min:g}..{c.v_max:g}), and are clipped. Set v_min and v_max for this task."
        )
        return [note] if beyond else []

    def fit(self, batch: Transitions) -> Fit:
        logits = atoms_of(self.network(batch.obs), batch.action[..., 0])
        next_probs = atoms_of(*self.look_ahead(batch.next_obs)).softmax(-1)
        moved = batch.reward.unsqueeze(-1) + batch.discount.unsqueeze(-1) * self.support
        target = categorical_projection(next_probs, moved, self.config.v_min, self.config.v_max)
        loss = cross_entropy(logits, target)
        return Fit(loss, error=loss, q=self.action_values(logits.detach()))
