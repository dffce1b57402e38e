"""DDPG with prioritised replay (Schaul et al. 2016, "Prioritized Experience Replay").

A transition is drawn with P ∝ (|δ| + 10⁻⁶)^α, and the critic's loss on it is weighted by (N·P)^−β
over the batch's largest such weight, with β rising to 1. The actor's loss is not weighted.
"""

from dataclasses import dataclass

from algos import ddpg


@dataclass(frozen=True)
class Config(ddpg.Config):
    prioritized: bool = True  # Sample transitions by their TD errors, not uniformly.


class PrioritizedDDPG(ddpg.DDPG):
    """DDPG with prioritised replay."""

    config: Config
