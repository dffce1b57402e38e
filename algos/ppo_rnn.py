"""PPO with a recurrent cell before the actor and the critic, for tasks that need memory.

A minibatch holds whole sequences, one for each parallel environment. Each is replayed from the
memory that it had when the rollout began, and the memory is reset where an episode begins.
"""

from dataclasses import dataclass

from algos import ppo
from algos.parts.actor_critic import Recurrence
from algos.parts.settings import Count, Widths


@dataclass(frozen=True)
class Config(ppo.Config):
    recurrence: Recurrence = "gru"  # A recurrent cell before the actor and the critic.
    hidden: Widths = (64,)  # Layer widths of the actor, and of the critic.
    num_envs: Count = 32  # Parallel environments of each seed.
    rollout_steps: Count = 16  # Steps of each environment between updates, and of backpropagation.


class RecurrentPPO(ppo.PPO):
    """Recurrent PPO, with a GRU or an LSTM."""

    config: Config
