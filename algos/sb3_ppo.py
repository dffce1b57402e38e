"""PPO as Stable-Baselines3 implements it, with the hyperparameters of `ppo`."""

import math
from typing import Any

from algos import ppo
from algos.parts.sb3 import ON_POLICY, SB3Trainer, settings_of

Config = settings_of(
    ppo.Config, *ON_POLICY, "epochs", "minibatches", "clip", "clip_value", "normalize_advantage"
)


class SB3PPO(SB3Trainer):
    """Stable-Baselines3's PPO."""

    based_on = "ppo"
    model_name = "PPO"

    def arguments(self) -> dict[str, Any]:
        config = self.config
        return self.on_policy_arguments() | {
            "n_epochs": config.epochs,
            "batch_size": math.ceil(config.num_envs * config.rollout_steps / config.minibatches),
            "clip_range": config.clip,
            "clip_range_vf": config.clip if config.clip_value else None,
            "normalize_advantage": config.normalize_advantage,
        }
