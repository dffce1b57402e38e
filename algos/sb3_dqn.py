"""DQN as Stable-Baselines3 implements it, with the hyperparameters of `dqn`.

It has no double or dueling form, and its loss turns linear at an error of 1.
"""

from typing import Any

from algos import dqn
from algos.parts.sb3 import OFF_POLICY, SB3Trainer, settings_of
from algos.parts.spec import needs_one_choice

Config = settings_of(
    dqn.Config, *OFF_POLICY,
    "max_grad_norm", "target_every", "epsilon_start", "epsilon_end", "explore_fraction",
)  # fmt: skip


class SB3DQN(SB3Trainer):
    """Stable-Baselines3's DQN."""

    based_on = "dqn"
    model_name = "DQN"
    action_misfit = staticmethod(needs_one_choice)

    def arguments(self) -> dict[str, Any]:
        config = self.config
        return self.off_policy_arguments() | {
            "max_grad_norm": config.max_grad_norm,
            "target_update_interval": config.target_every,
            "exploration_initial_eps": config.epsilon_start,
            "exploration_final_eps": config.epsilon_end,
            "exploration_fraction": config.explore_fraction,
        }
