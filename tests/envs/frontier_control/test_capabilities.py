"""Each task, as the suite scores it, against policies that lack its capability."""

import math
from functools import cache

import numpy as np
import pytest

from bench.suites.reading import built_in_suites
from envs.catalog import built_in
from envs.frontier_control import hidden_velocity
from envs.frontier_control.sparse_goal import SparseGoal
from envs.frontier_control.unseen_pendulum import UnseenPendulum
from tests.envs.playing import mean_return

SUITE = built_in_suites()["frontier-control"]
EPISODES = 200


def scored(name, copies=EPISODES, **changes):
    return built_in()[name](copies, **SUITE.env[name].eval_kwargs | changes)


@cache
def scale(name):
    env, rng = scored(name), np.random.default_rng(0)
    shape = env.copies, *env.action_space.shape
    return mean_return(env, lambda _: rng.uniform(-1, 1, shape)), env.reference().score


def normalised(name, score):
    random, reference = scale(name)
    return (score - random) / (reference - random)


def blind_returns(name, plans, seeds):
    """`[plans]`: the mean return of each sequence of actions, `[plans, steps, reals]`."""
    env = scored(name, len(plans) * len(seeds))
    first = scored(name, len(seeds))
    first.reset(seeds)
    env.state[:] = np.tile(first.state, len(plans))
    returns, playing = np.zeros(env.copies), np.ones(env.copies, bool)
    for actions in plans.swapaxes(0, 1):
        outcome = env.step(actions.repeat(len(seeds), axis=0))
        returns += playing * outcome.reward
        playing &= ~outcome.terminated
    return returns.reshape(len(plans), -1).mean(axis=1)


@pytest.mark.parametrize("name", SUITE.envs)
@pytest.mark.drill
def test_neither_a_constant_action_nor_a_searched_sequence_of_actions_scores(name):
    env, rng = scored(name, 1), np.random.default_rng(0)
    shape = env.max_episode_steps, *env.action_space.shape
    levels = np.stack(np.meshgrid(*[np.linspace(-1, 1, 7)] * shape[1]), -1).reshape(-1, 1, shape[1])
    constants = levels.repeat(shape[0], axis=1)
    plan = np.zeros(shape)
    for _ in range(6):  # The cross-entropy method, with noise that lasts five steps.
        noise = rng.normal(0, 0.6, (24, *shape)).repeat(5, axis=1)[:, : shape[0]]
        tried = (plan + noise).clip(-1, 1)
        plan = tried[blind_returns(name, tried, range(24)).argsort()[-4:]].mean(axis=0)
    best = blind_returns(name, np.stack([*constants, plan]), range(1000, 1100)).max()
    assert normalised(name, best) < 0.15


@pytest.mark.parametrize("name", ["sparse-pendulum", "sparse-cartpole"])
def test_random_actions_all_but_never_find_the_reward_from_the_last_rung(name):
    env, rng = scored(name, least_tilt=180), np.random.default_rng(0)
    assert normalised(name, mean_return(env, lambda _: rng.uniform(-1, 1, (EPISODES, 1)))) < 0.01


@pytest.mark.parametrize(("name", "most"), [("sparse-pendulum", 0.4), ("sparse-cartpole", 0.25)])
@pytest.mark.drill
def test_the_best_policy_within_sight_of_the_reward_scores_only_the_first_rungs(name, most):
    """It is the planner within 30° of upright, and has learned nothing elsewhere."""
    env, rng = scored(name), np.random.default_rng(0)

    def policy(_):
        is_near = np.abs(env.state["angle"][:, np.newaxis]) < math.radians(30)
        return np.where(is_near, env.expert_actions(), rng.uniform(-1, 1, (EPISODES, 1)))

    score = normalised(name, mean_return(env, policy))
    assert 0.05 < score < most
    env = scored(name, least_tilt=30)
    assert mean_return(env, policy) < 0.15 * env.reference().score


def test_the_acrobot_scores_low_if_only_the_next_half_second_counts():
    name, actions = "acrobot-swingup", np.array([-1.0, 0.0, 1.0])
    plans = np.stack(np.meshgrid(actions, actions), -1).reshape(-1, 2)[:, [0, 0, 1, 1, 1]]
    env, model = scored(name, 40), scored(name, 40 * len(plans), max_episode_steps=1000)

    def policy(_):
        model.state[:] = env.state.repeat(len(plans))
        returns = sum(model.step(np.tile(step, env.copies)).reward for step in plans.T)
        return plans[returns.reshape(env.copies, -1).argmax(axis=1), :1]

    score = normalised(name, mean_return(env, policy))
    assert score < 0.3


def test_no_policy_without_memory_can_stop_the_puck():
    env = scored("hidden-velocity", 2000)
    radii = hidden_velocity.WIDEST_RADIUS / hidden_velocity.NARROWING ** np.arange(env.rules.rungs)
    bound = env.max_episode_steps * np.mean((math.pi * radii**2 / (4 * env.rules.speed)) ** 2)
    assert normalised("hidden-velocity", bound) < 0.05
    springs = [mean_return(env, lambda obs, gain=gain: -gain * obs) for gain in (1, 2, 4, 8, 100)]
    assert bound / 4 < max(springs) < bound


def test_the_pucks_expert_needs_only_its_last_two_observations():
    env = scored("hidden-velocity", 7)
    before = obs = env.reset(range(7))
    for _ in range(8):
        places = zip(obs.ravel().tolist(), (obs - before).ravel().tolist(), strict=True)
        actions = [hidden_velocity.homing(*each, env.rules.thrust) for each in places]
        assert env.expert_actions().ravel() == pytest.approx(actions, abs=1e-4)
        before, obs = obs, env.step(env.expert_actions()).obs


def test_a_controller_for_the_training_body_does_well_there_and_loses_half_on_the_others():
    def by_heart(env):
        def policy(_):
            env.state["seen"] = [[1, 0, 1], [0, 1, 1]]
            return env.expert_actions()

        return mean_return(env, policy)

    score = normalised("unseen-pendulum", by_heart(scored("unseen-pendulum")))
    assert by_heart(UnseenPendulum(EPISODES)) > 0.95 * UnseenPendulum().reference().score
    assert score < 0.55


def test_the_scored_masses_and_lengths_are_beyond_those_of_training_on_both_sides():
    training, test = UnseenPendulum(EPISODES), scored("unseen-pendulum")
    for env in (training, test):
        env.reset(range(EPISODES))
    for field in ("mass", "length"):
        seen, unseen = training.state[field], test.state[field]
        below, above = unseen < seen.min(), unseen > seen.max()
        assert (below | above).all() and 0.4 < below.mean() < 0.6


def test_the_pendulums_expert_does_not_read_the_body():
    env, other = scored("unseen-pendulum", 7), scored("unseen-pendulum", 7)
    env.reset(range(7))
    for _ in range(12):
        other.load_state_dict(env.state_dict() | {"mass": np.nan, "length": np.nan})
        assert (other.expert_actions() == env.expert_actions()).all()
        env.step(env.expert_actions())


def test_heading_straight_for_the_goal_does_in_a_corridor_and_fails_on_the_mazes_long_ways():
    def straight(env):
        way = lambda obs: (obs["desired_goal"] - obs["achieved_goal"]) / env.rules.stride  # noqa: E731
        return mean_return(env, way)

    corridor = SparseGoal(1000, layout="SSSSSSS", distance=6)
    assert straight(corridor) == pytest.approx(corridor.reference().score, rel=0.01)
    maze = scored("sparse-goal", 1000)
    assert normalised("sparse-goal", straight(maze)) < 0.5
    maze.rules = maze.rules._replace(rungs=maze.rules.rungs[8:])
    assert straight(maze) < 0.15 * maze.reference().score
