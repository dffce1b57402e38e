import re
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import bench
from envs.catalog import built_in
from envs.control.pendulum import Pendulum
from envs.pictures import picture
from envs.pictures.canvas import draw
from tests.helpers import ROOT


def test_importing_envs_registers_the_ids_without_numba():
    code = (
        "import sys, envs, gymnasium\n"
        "assert not {'numba', 'torch', 'PIL'} & set(sys.modules)\n"
        "print(*(name for name in gymnasium.registry if name.startswith('Cohort/')))"
    )
    ids = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "Cohort/DoorKey-v0" in ids
    assert sorted(gym.spec(name).kwargs["task"] for name in ids) == sorted(built_in())


@pytest.mark.parametrize(("given", "limit"), [(None, 200), (30, 30), (450, 450)])
def test_the_time_limit_can_be_lowered_and_raised(given, limit):
    single = gym.make("Cohort/Pendulum-v0", max_episode_steps=given)
    vector = gym.make_vec("Cohort/Pendulum-v0", 2, max_episode_steps=given)
    for env in (single, vector):
        env.reset(seed=0)
        truncated = [np.all(env.step(env.action_space.sample())[3]) for _ in range(limit)]
        assert truncated.index(True) == limit - 1


def test_keyword_arguments_reach_the_environment():
    assert gym.make("Cohort/DeepSea-v0", size=4).observation_space.shape == (16,)
    assert gym.make_vec("Cohort/Empty-v0", 3, layout="S.G").observation_space.shape == (3, 4)


def test_unseeded_environments_differ():
    starts = [gym.make("Cohort/Pendulum-v0").reset()[0] for _ in range(2)]
    starts += [obs for _ in range(2) for obs in gym.make_vec("Cohort/Pendulum-v0", 2).reset()[0]]
    assert len(np.unique(starts, axis=0)) == 6


def test_environments_share_no_space():
    one, other = (gym.make("Cohort/Pendulum-v0") for _ in range(2))
    for env in (one, other):
        env.action_space.seed(0)
    assert one.action_space.sample() == other.action_space.sample()


def test_a_terminated_episode_stands_still_and_is_drawn_as_it_ended():
    env = gym.make("Cohort/Empty-v0", layout="SG", render_mode="rgb_array")
    env.reset()
    start, (last, *_) = env.render(), env.step(1)
    assert (env.render() != start).any()
    with pytest.warns(UserWarning, match="until reset"):
        obs, reward, terminated, _, _ = env.step(3)
    assert (obs.tolist(), reward, terminated) == (last.tolist(), 0, True)


def test_the_vector_env_draws_each_environment():
    env = gym.make_vec("Cohort/Pendulum-v0", 2, render_mode="rgb_array")
    env.reset(seed=0)
    one, other = env.render()
    assert one.shape == other.shape and (one != other).any()


def test_the_vector_env_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="sync"):
        gym.make_vec("Cohort/Empty-v0", 2, autoreset_mode="Disabled")
    env = gym.make_vec("Cohort/Empty-v0", 2)
    with pytest.raises(gym.error.ResetNeeded):
        env.step([0, 0])
    with pytest.raises(ValueError, match="as many seeds"):
        env.reset(seed=[1])


@pytest.mark.parametrize("name", ["pendulum", "courier"])
def test_an_environment_without_a_picture_of_its_own_shows_its_observation(name):
    env = built_in()[name](2)
    env.reset([0, 1])
    plain = draw.dispatch(object)
    one, other = (plain(env, s).pixels() for s in env.state.view(np.recarray))
    assert (one != other).any()


def test_a_users_subclass_inherits_the_picture():
    ours, theirs = Pendulum(), type("Mine", (Pendulum,), {})()
    assert (picture(ours, 0) == picture(theirs, 0)).all()


@pytest.mark.slow
def test_stable_baselines3_learns_a_gridworld():
    sb3 = pytest.importorskip("stable_baselines3")
    env = gym.make("Cohort/Empty-v0", layout="S.L ... L.G")
    model = sb3.PPO("MlpPolicy", env, 3e-3, n_steps=128, n_epochs=4, seed=0, device="cpu")
    model.learn(1500)
    obs, rewards = env.reset(seed=0)[0], []
    for _ in range(4):
        obs, reward, *_ = env.step(model.predict(obs, deterministic=True)[0])
        rewards.append(reward)
    assert sum(rewards) == pytest.approx(env.unwrapped.batch.reference().score)


@pytest.mark.parametrize("name", [name for name in gym.registry if name.startswith("Cohort/")])
def test_stable_baselines3_trains_on_every_built_in(name):
    sb3 = pytest.importorskip("stable_baselines3")
    env = gym.make(name, max_episode_steps=10)
    is_dict = isinstance(env.observation_space, gym.spaces.Dict)
    policy = "MultiInputPolicy" if is_dict else "MlpPolicy"
    small = {"net_arch": [8], "ortho_init": False}
    model = sb3.A2C(policy, env, n_steps=12, policy_kwargs=small, seed=0, device="cpu")
    before = model.policy.parameters_to_vector()
    after = model.learn(24).policy.parameters_to_vector()
    assert np.isfinite(after).all() and (after != before).any()
    assert len(model.ep_info_buffer) >= 2


def test_the_manuals_environment_and_map_can_be_played(tmp_path):
    manual = (ROOT / "docs" / "environments.md").read_text(encoding="utf-8")
    for name in ("drift.py", "maps.toml"):
        (tmp_path / name).write_text(re.search(rf"# {name}:.*?(?=```)", manual, re.DOTALL)[0])
    drift = bench.play(f"{tmp_path}/drift.py:Drift", steps=3, out=tmp_path / "drift.gif")
    detour = bench.play("detour", suite=tmp_path / "maps.toml", out=tmp_path / "detour.gif")
    assert drift.returns[0] < 0 < detour.returns[0]
