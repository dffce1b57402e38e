"""A2C with curiosity (Pathak et al. 2017).

The intrinsic reward, or bonus, is the normalised error of a forward model: see `parts/icm.py`. With
`task_reward` off it is the only reward.

Departures from the paper: the environments step synchronously, and the bonus has a critic of its
own and by default is non-episodic.
"""

from dataclasses import dataclass

from algos import a2c
from algos.parts.curious import Curious
from algos.parts.icm import ICM, ICMConfig
from algos.parts.settings import Count


@dataclass(frozen=True)
class Config(a2c.Config, ICMConfig):
    bonus_minibatches: Count = 1  # Gradient steps of the bonus and its critic, on each rollout.


class CuriousA2C(Curious, a2c.A2C):
    """A2C with the intrinsic curiosity module (ICM)."""

    config: Config
    bonus_class = ICM
