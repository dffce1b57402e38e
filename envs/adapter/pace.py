"""How fast an external environment runs, and how long its episodes are."""

from time import perf_counter
from typing import NamedTuple

from envs.batch import BatchEnv
from envs.random_play import RandomActor

MOST_STEPS, MOST_SECONDS = 1000, 0.2


class Pace(NamedTuple):
    step_seconds: float
    """Of a batch of one."""
    reset_seconds: float
    """With building the instance."""
    episode_steps: float
    """Under random actions. It is the step limit if no episode was seen to end."""


def measure_pace(env: BatchEnv) -> Pace:
    env.reset([0])  # The first one loads what the environment needs.
    actor, began = RandomActor(env), perf_counter()
    obs = env.reset([0])
    reset_seconds, seconds, steps, episodes = perf_counter() - began, 0.0, 0, 0
    while steps < MOST_STEPS and seconds < MOST_SECONDS:
        actions, began = actor.act(obs, 0), perf_counter()
        outcome = env.step(actions)
        seconds, steps, obs = seconds + perf_counter() - began, steps + 1, outcome.obs
        episodes += bool(outcome.terminated[0] or outcome.truncated[0])
    length = steps / episodes if episodes else env.max_episode_steps
    return Pace(seconds / steps, reset_seconds, length)
