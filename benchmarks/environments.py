"""Times the built-in environments against their peers, in turn, on one pinned core.

python -m benchmarks.environments [TASK …] [--copies 160] [--rounds 5]

Both sides take random actions, drawn beforehand, and restart their episodes. Ours are timed
through `gymnasium.make_vec`. A plain peer is one environment in a loop, which is its fastest way.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from envs.adapter.libraries import register_library
from envs.batch import EnvError
from envs.catalog import built_in

SECONDS = 0.25
"""Of CPU time, for each side in a round."""
ACTIONS = 256


class Peer(NamedTuple):
    env_id: str
    target: int
    """How many times faster ours should be."""
    is_batched: bool = False


PEERS = {
    "empty": Peer("MiniGrid-Empty-8x8-v0", 100),
    "fourrooms": Peer("MiniGrid-FourRooms-v0", 100),
    "doorkey": Peer("MiniGrid-DoorKey-8x8-v0", 100),
    "lava": Peer("MiniGrid-LavaCrossingS9N2-v0", 100),
    "slippery": Peer("MiniGrid-DistShift1-v0", 100),
    "courier": Peer("MiniGrid-GoToDoor-8x8-v0", 100),
    "tmaze": Peer("MiniGrid-MemoryS11-v0", 100),
    "deepsea": Peer("MiniGrid-Empty-8x8-v0", 100),
    "cartpole": Peer("CartPole-v1", 4, is_batched=True),
    "acrobot": Peer("Acrobot-v1", 50),
    "mountaincar": Peer("MountainCar-v0", 50),
    "mountaincar-continuous": Peer("MountainCarContinuous-v0", 50),
    "pendulum": Peer("Pendulum-v1", 50),
    "catch": Peer("MinAtar/Breakout-v1", 10),
    "breakout": Peer("MinAtar/Breakout-v1", 10),
    "pong": Peer("MinAtar/Breakout-v1", 10),
    "invaders": Peer("MinAtar/SpaceInvaders-v1", 10),
    "crossing": Peer("MinAtar/Freeway-v1", 10),
}


def time_plain(env: gym.Env, actions: list) -> tuple[int, float]:
    """How many steps the actions made, and the seconds that they took."""
    start = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions), time.process_time() - start


def time_batched(env: gym.vector.VectorEnv, actions: list) -> tuple[int, float]:
    """After each ending, a step only restarts that environment, and is not counted."""
    start = time.process_time()
    endings = [env.step(action)[2:4] for action in actions]
    seconds = time.process_time() - start
    return int(np.sum(~np.any(endings, axis=1))), seconds


def timer(env: gym.Env | gym.vector.VectorEnv) -> Callable[[], tuple[int, float]]:
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(ACTIONS)]
    return partial(time_plain if isinstance(env, gym.Env) else time_batched, env, actions)


def one_round(timers: list[Callable[[], tuple[int, float]]]) -> np.ndarray:
    """Each side's steps per second. They take short turns, so that both meet the same noise."""
    totals = np.zeros((len(timers), 2))
    while totals[:, 1].min() < SECONDS:
        behind = totals[:, 1].argmin()
        totals[behind] += timers[behind]()
    return totals[:, 0] / totals[:, 1]


def compare(task: str, copies: int, rounds: int) -> str:
    """A row of the table: medians over the rounds, and the range of the ratios."""
    kind, peer = built_in()[task], PEERS[task]
    register_library(peer.env_id)
    make_peer = partial(gym.make_vec, num_envs=copies) if peer.is_batched else gym.make
    ours = gym.make_vec(f"Cohort/{kind.__name__}-v{kind.version}", copies)
    timers = [timer(ours), timer(make_peer(peer.env_id))]
    paces = [one_round(timers) for _ in range(rounds)]
    ratios = [mine / theirs for mine, theirs in paces]
    mine, theirs = (median(column) for column in zip(*paces, strict=True))
    return (
        f"{task:23}{mine:12,.0f}  {peer.env_id:29}{theirs:10,.0f}{median(ratios):8.1f}×"
        f" ({min(ratios):.1f} to {max(ratios):.1f}), target {peer.target}×"
        + (": MISSED" if median(ratios) < peer.target else "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(PEERS))
    parser.add_argument("--copies", type=int, default=160)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.tasks) - set(PEERS):
        parser.error(f"no peer for {min(unknown)}. Choose from: {', '.join(PEERS)}")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"{'task':23}{'steps/s':>12}  {'peer':29}{'steps/s':>10}{'ratio':>9}")
    for task in options.tasks:
        try:
            print(compare(task, options.copies, options.rounds), flush=True)
        except EnvError as error:
            print(f"{task:23}{PEERS[task].env_id} is left out: {error}")


if __name__ == "__main__":
    main()
