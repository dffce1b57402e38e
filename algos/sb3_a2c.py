"""A2C as Stable-Baselines3 implements it, with the hyperparameters of `a2c`, and Adam."""

from typing import Any

from algos import a2c
from algos.parts.sb3 import ON_POLICY, SB3Trainer, settings_of

Config = settings_of(a2c.Config, *ON_POLICY)


class SB3A2C(SB3Trainer):
    """Stable-Baselines3's A2C."""

    based_on = "a2c"
    model_name = "A2C"

    def arguments(self) -> dict[str, Any]:
        return self.on_policy_arguments() | {"use_rms_prop": False}
