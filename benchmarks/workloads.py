"""The jobs on which Cohort and its peers are timed. Every library gets the same settings."""

from typing import Any, NamedTuple

EVAL_EPISODES = 20


class Workload(NamedTuple):
    algo: str
    env: str
    """Cohort's name for the task."""
    gymnasium_id: str
    steps: int
    """For each seed."""
    warm_up: int
    """The first steps, which are not timed."""
    settings: dict[str, Any]
    """Under Cohort's names."""
    rejax_seeds: tuple[int, ...] = (1, 10)
    """How many seeds Rejax is given at once, in turn."""


class Measurement(NamedTuple):
    steps_per_second: float
    """Summed over seeds, after the warm-up."""
    score: float
    """The final mean return of the greedy policy, median over seeds."""


WORKLOADS = {
    "W1": Workload(
        "ppo", "cartpole", "CartPole-v1", steps=40 * 2048, warm_up=4 * 2048,
        settings={
            "num_envs": 16, "rollout_steps": 128, "epochs": 4, "minibatches": 4,
            "hidden": [64, 64], "activation": "tanh", "lr": 1e-3, "anneal_lr": False,
            "gamma": 0.99, "gae_lambda": 0.95, "clip": 0.2, "entropy_coef": 0.01,
            "value_coef": 0.5, "max_grad_norm": 0.5,
            "normalize_obs": False, "normalize_reward": False,
        },
    ),
    "W2": Workload(
        "dqn", "cartpole", "CartPole-v1", steps=24_000, warm_up=2000,
        settings={
            "num_envs": 4, "train_every": 4, "batch_size": 64, "hidden": [64, 64],
            "activation": "relu", "lr": 1e-3, "anneal_lr": False, "gamma": 0.99, "n_step": 1,
            "double": False, "buffer_size": 24_000, "learning_starts": 1000, "target_every": 200,
            "explore_fraction": 0.2, "epsilon_end": 0.05, "max_grad_norm": 10.0,
            "huber_delta": 1.0, "normalize_obs": False,
        },
    ),
    "W3": Workload(
        "sac", "pendulum", "Pendulum-v1", steps=500, warm_up=300,
        settings={
            "num_envs": 1, "train_every": 1, "batch_size": 256, "hidden": [256, 256],
            "activation": "relu", "lr": 1e-3, "anneal_lr": False, "gamma": 0.99, "n_step": 1,
            "buffer_size": 10_000, "learning_starts": 280, "target_blend": 0.005, "alpha": 1.0,
            "normalize_obs": False,
        },
        rejax_seeds=(1,),  # Under `vmap` it is many times slower.
    ),
    "W4": Workload(
        "sac", "pendulum", "Pendulum-v1", steps=2000, warm_up=300,
        settings={
            "num_envs": 1, "train_every": 1, "batch_size": 100, "hidden": [64, 64],
            "activation": "relu", "lr": 1e-3, "anneal_lr": False, "gamma": 0.99, "n_step": 1,
            "buffer_size": 10_000, "learning_starts": 100, "target_blend": 0.005, "alpha": 1.0,
            "normalize_obs": False,
        },
    ),
    "MinAtar": Workload(
        "ppo", "MinAtar/Breakout-v1", "MinAtar/Breakout-v1", steps=10 * 2048, warm_up=2048,
        settings={
            "num_envs": 16, "rollout_steps": 128, "epochs": 4, "minibatches": 4,
            "hidden": [64], "activation": "relu", "lr": 1e-3, "anneal_lr": False,
            "gamma": 0.99, "gae_lambda": 0.95, "clip": 0.2, "entropy_coef": 0.01,
            "value_coef": 0.5, "max_grad_norm": 0.5,
            "normalize_obs": False, "normalize_reward": False,
        },
        rejax_seeds=(),  # It has no convolutional network.
    ),
}  # fmt: skip
