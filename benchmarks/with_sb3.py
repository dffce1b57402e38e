"""A workload in Stable-Baselines3, which trains one seed at a time."""

import time
from statistics import harmonic_mean, median
from typing import Any

import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from tqdm import tqdm

from benchmarks.workloads import EVAL_EPISODES, Measurement, Workload
from envs.adapter.libraries import register_library


class Stopwatch(BaseCallback):
    """Starts with the first rollout after the warm-up."""

    def __init__(self, warm_up: int) -> None:
        super().__init__()
        self.warm_up, self.started = warm_up, 0.0

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps <= self.warm_up:
            self.started = time.perf_counter()

    def _on_step(self) -> bool:
        return True


class ScreenFeatures(BaseFeaturesExtractor):
    """Cohort's encoder of a small screen: 16 filters of 3×3, and a ReLU."""

    def __init__(self, space: Any) -> None:
        height, width, channels = space.shape
        super().__init__(space, 16 * (height - 2) * (width - 2))
        self.convolution = torch.nn.Conv2d(channels, 16, 3)

    def forward(self, screens: torch.Tensor) -> torch.Tensor:
        return self.convolution(screens.permute(0, 3, 1, 2)).relu().flatten(1)


def measure(workload: Workload, seeds: int) -> Measurement:
    paces, scores = zip(*(measure_seed(workload, seed) for seed in range(seeds)), strict=True)
    return Measurement(harmonic_mean(paces), median(scores))


def final_scores(workload: Workload, seeds: range) -> list[float]:
    return [measure_seed(workload, seed).score for seed in tqdm(seeds, leave=False, disable=None)]


def measure_seed(workload: Workload, seed: int) -> Measurement:
    register_library(workload.gymnasium_id)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    env = make_vec_env(workload.gymnasium_id, workload.settings["num_envs"], seed=1000 * seed)
    model = getattr(sb3, workload.algo.upper())(
        env=env, seed=1000 * seed, device="cpu", **arguments(workload)
    )
    stopwatch = Stopwatch(workload.warm_up)
    model.learn(workload.steps, callback=stopwatch)
    pace = (workload.steps - workload.warm_up) / (time.perf_counter() - stopwatch.started)
    # Each seed has its own start states, as in Cohort, so that their luck averages out.
    judge = make_vec_env(workload.gymnasium_id, EVAL_EPISODES, seed=1000 * seed + 500)
    return Measurement(pace, float(evaluate_policy(model, judge, EVAL_EPISODES)[0]))


def arguments(workload: Workload) -> dict[str, Any]:
    s = workload.settings
    activation = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[s["activation"]]
    network = {"net_arch": s["hidden"], "activation_fn": activation}
    if workload.env.startswith("MinAtar/"):
        network["features_extractor_class"] = ScreenFeatures
    shared = {
        "policy": "MlpPolicy",
        "policy_kwargs": network,
        "learning_rate": s["lr"],
        "gamma": s["gamma"],
    }
    if workload.algo == "ppo":
        return shared | {
            "max_grad_norm": s["max_grad_norm"],
            "n_steps": s["rollout_steps"],
            "batch_size": s["num_envs"] * s["rollout_steps"] // s["minibatches"],
            "n_epochs": s["epochs"],
            "gae_lambda": s["gae_lambda"],
            "clip_range": s["clip"],
            "ent_coef": s["entropy_coef"],
            "vf_coef": s["value_coef"] / 2,  # Its value loss lacks the ½.
        }
    shared |= {
        "buffer_size": s["buffer_size"],
        "batch_size": s["batch_size"],
        "learning_starts": s["learning_starts"],
        "train_freq": s["train_every"] // s["num_envs"],  # It counts steps of all copies as one.
    }
    if workload.algo == "sac":
        return shared | {"tau": s["target_blend"], "ent_coef": f"auto_{s['alpha']}"}
    return shared | {
        "max_grad_norm": s["max_grad_norm"],
        "target_update_interval": s["target_every"],
        "exploration_fraction": s["explore_fraction"],
        "exploration_final_eps": s["epsilon_end"],
    }
