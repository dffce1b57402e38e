"""What must hold for every built-in environment, those yet to be written included."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from algos.parts.nest import map_nest
from envs.catalog import built_in
from envs.pictures import picture
from envs.pictures.canvas import observation_of
from envs.scripted import expert_returns
from tests.envs.playing import explore, random_actions, random_return
from tests.helpers import same_bits

SEEDS = [3, 1, 4, 15, 9]
every_built_in = pytest.mark.parametrize("kind", built_in().values(), ids=built_in())


def gymnasium_id(kind):
    return f"Cohort/{kind.__name__}-v{kind.version}"


def started(kind, seeds=SEEDS, **kwargs):
    env = kind(len(seeds), **kwargs)
    return env, env.reset(seeds)


def row(outcome, index):
    return map_nest(lambda part: part[index], tuple(outcome[:5]))


@every_built_in
def test_observations_and_the_experts_actions_lie_in_their_spaces(kind):
    env, obs = started(kind, range(30))
    space = batch_space(env.observation_space, env.copies)
    assert obs in space
    for _, outcome in explore(env, obs, 250):
        assert outcome.next_obs in space and outcome.obs in space
        assert np.isfinite(outcome.reward).all()
        if env.has_expert:
            assert env.expert_actions()[0] in env.action_space


@every_built_in
def test_a_parallel_environment_depends_on_its_own_seed_and_actions_alone(kind):
    env, obs = started(kind, max_episode_steps=25)
    alone, its_obs = started(kind, [7], max_episode_steps=25)
    explore(alone, its_obs, 40)  # Nothing of this may survive the reset.
    assert same_bits(alone.reset(SEEDS[2:3]), map_nest(lambda part: part[2:3], obs))
    for actions, outcome in explore(env, obs, 120):
        assert same_bits(row(alone.step(actions[2:3]), 0), row(outcome, 2))


@every_built_in
def test_a_restored_state_replays_identically(kind):
    env, obs = started(kind, max_episode_steps=25)
    obs = explore(env, obs, 33)[-1][1].obs
    state, restored = env.state_dict(), kind(len(SEEDS), 25)
    history = explore(env, obs, 80)
    restored.load_state_dict(state)
    for actions, outcome in history:
        assert same_bits(restored.step(actions), outcome)


@every_built_in
def test_no_episode_outlasts_the_limit_and_only_an_ending_restarts(kind):
    env, obs = started(kind, max_episode_steps=7)
    age = np.zeros(env.copies, int)
    for _, outcome in explore(env, obs, 40):
        age += 1
        assert (outcome.truncated == (age == 7)).all()
        goes_on = ~(outcome.terminated | outcome.truncated)
        next_obs, *_, obs = row(outcome, goes_on)
        assert same_bits(next_obs, obs)
        age *= goes_on


@every_built_in
def test_the_rules_do_the_same_in_python_which_checks_every_index(kind):
    env, obs = started(kind, [0])
    for _ in range(8):
        s = env.state.copy().view(np.recarray)[0]
        for actions, outcome in explore(env, obs, 25):
            with np.errstate(over="ignore"):  # The RNG wraps around.
                reward, terminated = env.advance(s, actions[0], env.rules)
                s.steps += 1
                seen, expected = observation_of(env, s), row(outcome, 0)[0]
                if outcome.terminated[0] or outcome.truncated[0]:
                    s.steps = 0
                    env.start(s, env.rules)
            assert reward == pytest.approx(outcome.reward[0], abs=1e-5)
            assert terminated == outcome.terminated[0]
            for key in expected if isinstance(expected, dict) else [...]:
                np.testing.assert_allclose(seen[key], expected[key], atol=1e-4)
            obs = outcome.obs


@pytest.mark.parametrize("name", [name for name, kind in built_in().items() if kind().has_expert])
def test_the_expert_scores_the_reference_on_other_seeds_and_random_actions_do_not(name):
    env = built_in()[name](400)
    returns, reference = expert_returns(env, first_seed=10**6), env.reference().score
    error = 4 * returns.std() / np.sqrt(env.copies) + 1e-9
    assert abs(returns.mean() - reference) <= error
    assert random_return(env) < reference - 3 * error


@every_built_in
def test_it_passes_gymnasiums_checker_without_a_warning(kind):
    env = gym.make(gymnasium_id(kind), render_mode="rgb_array")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        # Of the spaces that cartpole and pendulum share with Gymnasium's own.
        warnings.filterwarnings("ignore", ".*(infinity|symmetric and normalized)")
        check_env(env.unwrapped)


@every_built_in
def test_its_id_has_its_time_limit_or_it_needs_none(kind):
    limit, (env, obs) = gym.spec(gymnasium_id(kind)).max_episode_steps, started(kind)
    if limit is None:
        history = explore(env, obs, 3 * env.max_episode_steps)
        assert not any((each.truncated & ~each.terminated).any() for _, each in history)
    else:
        assert limit == env.max_episode_steps


@every_built_in
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_compiled_vector_is_gymnasiums_own_vector_of_single_envs(kind, mode):
    name, about = gymnasium_id(kind), {"num_envs": 3, "max_episode_steps": 14}
    ours = gym.make_vec(name, autoreset_mode=mode, **about)
    theirs = gym.make_vec(
        name, **about, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    assert isinstance(ours.batch, kind) and ours.metadata["autoreset_mode"] is mode
    rng = np.random.default_rng(0)
    for seed in (5, None, [8, None, 2]):
        result = ours.reset(seed=seed)
        assert data_equivalence(result, theirs.reset(seed=seed), exact=True)
        for _ in range(35):
            actions = random_actions(ours.single_action_space, result[0], rng)
            result = ours.step(actions)
            assert data_equivalence(result, theirs.step(actions), exact=True)


@every_built_in
def test_a_pickled_or_copied_env_goes_on_as_the_original(kind):
    env = gym.make_vec(gymnasium_id(kind), 2)
    actions = random_actions(
        env.single_action_space, env.reset(seed=0)[0], np.random.default_rng(0)
    )
    clones = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    result = env.step(actions)
    assert all(data_equivalence(clone.step(actions), result, exact=True) for clone in clones)


@every_built_in
def test_its_picture_follows_the_state_and_leaves_it_alone(kind):
    env, obs = started(kind, [0])
    frames = set()
    for _ in range(3):
        before, frame = env.state_dict(), picture(env, 0)
        assert frame.dtype == np.uint8 and frame.shape[2] == 3
        assert same_bits(env.state_dict(), before)
        frames.add(frame.tobytes())
        obs = explore(env, obs, 4)[-1][1].obs
    assert len(frames) > 1
