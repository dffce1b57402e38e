"""Ways to drive a batch of environments in a test."""

import numpy as np
from gymnasium import spaces

from envs.batch import ACTION_MASK


def random_actions(space, obs, rng):
    """Legal ones for a batch of observations. Reals go a little beyond their bounds."""
    copies = len(next(iter(obs.values())) if isinstance(obs, dict) else obs)
    if isinstance(space, spaces.Discrete):
        legal = obs.get(ACTION_MASK, 1) if isinstance(obs, dict) else 1
        return (legal * (1 + rng.random((copies, space.n)))).argmax(axis=1)
    return 1.2 * rng.uniform(space.low, space.high, (copies, *space.shape)).astype(space.dtype)


def explore(env, obs, steps):
    """Actions and outcomes. An expert, if any, plays most steps, to reach the late game."""
    rng, history = np.random.default_rng(0), []
    for _ in range(steps):
        actions = random_actions(env.action_space, obs, rng)
        if env.has_expert and rng.random() < 0.8:
            actions = env.expert_actions()
        history.append((actions, env.step(actions)))
        obs = history[-1][1].obs
    return history


def mean_return(env, policy):
    """Over one episode in each environment."""
    obs = env.reset(range(env.copies))
    returns, playing = np.zeros(env.copies), np.ones(env.copies, bool)
    while playing.any():
        outcome = env.step(policy(obs))
        returns, obs = returns + playing * outcome.reward, outcome.obs
        playing &= ~(outcome.terminated | outcome.truncated)
    return returns.mean()


def random_return(env):
    rng = np.random.default_rng(0)
    return mean_return(env, lambda obs: random_actions(env.action_space, obs, rng))
