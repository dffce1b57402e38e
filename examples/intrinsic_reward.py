"""An intrinsic reward of your own: one over the root of how often a hashed state was reached.

python -m bench run --algo examples/intrinsic_reward.py --algo ppo --env maze
"""

import torch
from torch import Tensor

from algos.agent import Obs, Spec, Streams
from algos.parts.curious import Bonus
from algos.parts.encoders import flat_size, flattened
from algos.ppo_icm import Config, CuriousPPO

BITS = 16


class Counts(Bonus):
    def __init__(self, config: Config, spec: Spec, rng: Streams) -> None:
        super().__init__(config, spec, rng)
        self.planes = rng.normal((spec.seeds, flat_size(spec.obs), BITS))
        self.counts = torch.zeros(spec.seeds, 2**BITS, device=spec.device)

    def reward(self, obs: Obs, action: Tensor, next_obs: Obs) -> Tensor:
        sides = flattened(next_obs, self.spec.obs) @ self.planes > 0
        bucket = (sides * 2 ** torch.arange(BITS, device=sides.device)).sum(-1)
        self.counts.scatter_add_(1, bucket, torch.ones_like(bucket, dtype=self.counts.dtype))
        return self.counts.gather(1, bucket).rsqrt()


class CountingPPO(CuriousPPO):
    name = "ppo-counts"
    bonus_class = Counts
