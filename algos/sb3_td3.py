"""TD3 as Stable-Baselines3 implements it, with the hyperparameters of `td3`.

It is always evaluated without exploration noise.
"""

from typing import Any

import numpy as np

from algos import td3
from algos.parts.sb3 import OFF_POLICY, SB3Trainer, settings_of

Config = settings_of(
    td3.Config, *OFF_POLICY,
    "critics", "noise_std", "smoothing_std", "smoothing_clip", "actor_delay",
)  # fmt: skip


class SB3TD3(SB3Trainer):
    """Stable-Baselines3's TD3."""

    based_on = "td3"
    model_name = "TD3"
    action_misfit = staticmethod(td3.TD3.misfit)

    def arguments(self) -> dict[str, Any]:
        from stable_baselines3.common.noise import NormalActionNoise

        config, zeros = self.config, np.zeros(self.spec.actions.reals)
        return self.off_policy_arguments() | {
            "action_noise": NormalActionNoise(zeros, zeros + config.noise_std),
            "target_policy_noise": config.smoothing_std,
            "target_noise_clip": config.smoothing_clip,
            "policy_delay": config.actor_delay,
            "policy_kwargs": {"n_critics": config.critics},
        }
