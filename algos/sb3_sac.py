"""SAC as Stable-Baselines3 implements it, with the hyperparameters of `sac`."""

from typing import Any

from algos import sac
from algos.parts.sb3 import OFF_POLICY, SB3Trainer, settings_of

Config = settings_of(sac.Config, *OFF_POLICY, "critics", "alpha", "learn_alpha", "target_entropy")


class SB3SAC(SB3Trainer):
    """Stable-Baselines3's SAC."""

    based_on = "sac"
    model_name = "SAC"
    action_misfit = staticmethod(sac.SAC.misfit)

    def arguments(self) -> dict[str, Any]:
        config = self.config
        return self.off_policy_arguments() | {
            "ent_coef": f"auto_{config.alpha}" if config.learn_alpha else config.alpha,
            "target_entropy": config.target_entropy * self.spec.actions.reals,
            "policy_kwargs": {"n_critics": config.critics},
        }
