"""A workload in Rejax, with several seeds under `vmap`. It runs in a virtualenv of its own."""

import time
from statistics import median
from typing import Any

import jax
import rejax

from benchmarks.workloads import Measurement, Workload


def measure(workload: Workload, seeds: int) -> Measurement:
    algo = rejax.get_algo(workload.algo).create(
        env=workload.gymnasium_id, total_timesteps=workload.steps, **arguments(workload)
    )
    per_iteration = workload.settings["num_envs"] * workload.settings.get("rollout_steps", 1)

    def iterate(state: Any, count: Any) -> Any:
        return jax.lax.fori_loop(0, count, lambda _, state: algo.train_iteration(state), state)

    def score(state: Any) -> Any:
        return algo.eval_callback(algo, state, state.rng)[1].mean()

    def for_each_seed(function: Any, in_axes: Any = 0) -> Any:
        return jax.jit(jax.vmap(function, in_axes) if seeds > 1 else function)

    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    states = for_each_seed(algo.init_state)(keys if seeds > 1 else keys[0])
    train = for_each_seed(iterate, (0, None))
    states = jax.block_until_ready(train(states, workload.warm_up // per_iteration))
    states = jax.block_until_ready(train(states, 0))  # Any second compilation stays untimed too.
    timed_steps, started = workload.steps - workload.warm_up, time.perf_counter()
    states = jax.block_until_ready(train(states, timed_steps // per_iteration))
    pace = seeds * timed_steps / (time.perf_counter() - started)
    return Measurement(pace, median(for_each_seed(score)(states).ravel().tolist()))


def arguments(workload: Workload) -> dict[str, Any]:
    s = workload.settings
    shared = {"num_envs": s["num_envs"], "learning_rate": s["lr"], "gamma": s["gamma"]}
    network = {"activation": s["activation"]}
    if workload.algo == "ppo":
        return shared | {
            "agent_kwargs": network | {"hidden_layer_sizes": s["hidden"]},
            "num_steps": s["rollout_steps"],
            "num_epochs": s["epochs"],
            "num_minibatches": s["minibatches"],
            "gae_lambda": s["gae_lambda"],
            "clip_eps": s["clip"],
            "ent_coef": s["entropy_coef"],
            "vf_coef": s["value_coef"],
            "max_grad_norm": s["max_grad_norm"],
        }
    shared |= {
        "agent_kwargs": network,
        "buffer_size": s["buffer_size"],
        "batch_size": s["batch_size"],
        "fill_buffer": s["learning_starts"],
    }
    if workload.algo == "sac":
        return shared | {"hidden_layer_sizes": s["hidden"], "polyak": 1 - s["target_blend"]}
    return shared | {  # Its DQN is always 64-64.
        "ddqn": s["double"],
        "target_update_freq": s["target_every"],
        "polyak": 0.0,
        "exploration_fraction": s["explore_fraction"],
        "eps_end": s["epsilon_end"],
        "max_grad_norm": s["max_grad_norm"],
    }
