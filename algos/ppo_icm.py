"""PPO with curiosity (Pathak et al. 2017).

The intrinsic reward, or bonus, is the normalised error of a forward model: see `parts/icm.py`. With
`task_reward` off it is the only reward.

Departures from the paper: the learner is PPO, and the bonus has a critic of its own and by default
is non-episodic.
"""

from dataclasses import dataclass

from algos import ppo
from algos.parts.curious import Curious
from algos.parts.icm import ICM, ICMConfig


@dataclass(frozen=True)
class Config(ppo.Config, ICMConfig):
    pass


class CuriousPPO(Curious, ppo.PPO):
    """PPO with the intrinsic curiosity module (ICM)."""

    config: Config
    bonus_class = ICM
