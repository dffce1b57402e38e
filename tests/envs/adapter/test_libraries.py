"""The extras' suites, and what their libraries really do."""

import sys
from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import bench
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.playback.policy import TrainedPolicy
from bench.registry.algorithms import find_algorithm
from bench.registry.tasks import find_task
from bench.suites.layers import Layers
from bench.suites.model import TaskSpec
from bench.suites.reading import find_suite
from bench.training.loop import Trial
from envs.adapter import GymnasiumBatch
from envs.adapter.layers import layers
from tests.envs.adapter.toys import probed, rollout
from tests.helpers import small_trial

MODULES = {"atari": "ale_py", "minatar": "minatar.gym", "minigrid": "minigrid", "mujoco": "mujoco"}


def task(extra, source, **spec):
    pytest.importorskip(MODULES[extra])
    return find_task(TaskSpec(source=source, **spec)).task


@pytest.mark.parametrize("extra", MODULES)
def test_the_first_task_of_each_suite_trains_with_its_hyperparameters(extra):
    name = find_suite(extra).envs[0]
    short, algorithm = task(extra, name, max_episode_steps=10), find_algorithm("ppo")
    settings = Layers.of(name, None, "standard").tuned_settings(["ppo"])
    config = algorithm.configure(settings | {"num_envs": 2, "rollout_steps": 8, "minibatches": 2})
    with closing(Trial(algorithm.agent, config, short, [0], 16, eval_episodes=1)) as trial:
        assert any(metrics for _, metrics in trial.run())
        assert np.isfinite(trial.scores).all()
        assert trial.state_dict()["env"] is None  # Pickling would lose the state without a word.


@pytest.mark.parametrize("extra", MODULES)
def test_a_missing_extra_gives_the_install_command(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, MODULES[extra], None)
    with pytest.raises(bench.UsageError, match=rf'pip install "\.\[{extra}\]"'):
        make_plan(Request(extra))


def test_a_task_alone_has_the_terms_of_its_suite():
    pytest.importorskip("minatar")
    alone, unversioned, within = (
        make_plan(Request(suite, ["ppo"], [env])).jobs[0].run_key
        for suite, env in [
            (None, "MinAtar/Breakout-v1"),
            (None, "MinAtar/Breakout"),
            ("minatar", "MinAtar/Breakout-v1"),
        ]
    )
    assert alone.series == unversioned.series == within.series
    assert alone.protocol.steps == find_suite("minatar").steps


def test_a_game_that_the_suite_does_not_list_has_its_terms_but_no_reference():
    krull = Layers.of("ALE/Krull-v5", None, "standard")
    assert (krull.count("cohort_size"), krull.task_spec().reference) == (1, None)


def test_atari_is_sticky_and_only_training_is_clipped_or_ended_by_a_life():
    invaders = task("atari", "ALE/SpaceInvaders-v5", kwargs={"episodic_life": True})
    shared, seen = dict(gym.vector.VectorEnv.metadata), []
    for make in (invaders.train, invaders.evaluate):
        with closing(make(1)) as env:
            env.reset([2**31 - 1])
            *_, vector = layers(env.envs[0])
            assert vector.spec.kwargs["repeat_action_probability"] == 0.25
            assert (env.frames, env.max_episode_steps) == (4, 27_000)
            steps = [env.step(np.array([1]))]
            while not steps[-1].terminated:
                steps.append(env.step(np.array([1])))
        seen.append((max(step.reward.item() for step in steps), len(steps)))
        # The last observation goes on from the one before, and is not the next game's first.
        assert np.array_equal(steps[-1].next_obs[0, :-1], steps[-2].next_obs[0, 1:])
    (clipped, life), (raw, game) = seen
    assert clipped == 1 and raw >= 5 and life < game
    assert gym.vector.VectorEnv.metadata == shared


def test_a_factory_that_leaves_atari_clipped_is_refused(monkeypatch):
    pytest.importorskip("ale_py")
    monkeypatch.setattr(gym.vector.VectorEnv, "metadata", {})
    with pytest.raises(bench.UsageError, match="reward_clipping=False"):
        probed(partial(gym.make_vec, "ALE/Pong-v5"))


def test_minatars_last_action_does_not_reach_the_next_evaluation():
    env = task("minatar", "MinAtar/Breakout-v1", kwargs={"sticky_action_prob": 0.7}).evaluate(6)
    first = rollout(env, range(6), 3)
    for _ in range(10):
        env.step(np.full(6, 1))
    assert np.array_equal(rollout(env, range(6), 3), first)


@pytest.mark.parametrize("game", ["Breakout", "Seaquest"])
def test_minatars_channels_come_last(game):
    trial = small_trial("random", task("minatar", f"MinAtar/{game}-v1"), [0])
    plain = trial.env.env.envs[0].unwrapped.game.state()
    assert np.array_equal(trial.env.obs[0, 0], plain.transpose(2, 0, 1))


def test_minigrids_ids_are_one_hot_and_its_missions_are_told_apart():
    name, seeds = "MiniGrid-GoToDoor-5x5-v0", range(12)
    obs = task("minigrid", name).evaluate(len(seeds)).reset(seeds)
    plain = [gym.make(name).reset(seed=seed)[0] for seed in seeds]
    for image, original in zip(obs["image"], plain, strict=True):
        ids = [part.argmax(axis=0) for part in np.split(image, [11, 17])]
        assert np.array_equal(np.stack(ids, axis=-1), original["image"])
    pairs = {
        (each["mission"], tuple(code)) for each, code in zip(plain, obs["mission"], strict=True)
    }
    assert len(pairs) == len(dict(pairs)) == len({code for _, code in pairs}) > 2


def test_a_trained_policy_takes_minigrids_own_observations():
    name = "MiniGrid-Empty-Random-6x6-v0"
    trial = small_trial("ppo", task("minigrid", name), [0])
    env = trial.env.env
    policy = TrainedPolicy(trial.agent, env.observation_space, env.action_space, name)
    plain, adapted = (
        [policy(each.reset(seed=seed)[0]) for seed in range(12)]
        for each in (gym.make(name), policy.make_env())
    )
    assert plain == adapted and len(set(plain)) > 1


def test_a_mission_in_free_text_is_refused():
    pytest.importorskip("minigrid")
    with pytest.raises(bench.UsageError, match="at 'mission' is a BabyAIMissionSpace"):
        probed(partial(gym.make, "BabyAI-GoToObj-v0"))


def test_mujoco_steps_as_it_does_alone():
    batch, alone = task("mujoco", "Hopper-v5").train(2), gym.make("Hopper-v5")
    assert isinstance(batch, GymnasiumBatch)
    batch.reset([4, 6])
    alone.reset(seed=6)
    actions = np.full((2, 3), 0.3, np.float32)
    outcome, (obs, reward, *_) = batch.step(actions), alone.step(actions[1])
    assert np.array_equal(outcome.next_obs[1], obs) and outcome.reward[1] == reward


def test_mujocos_warnings_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task("mujoco", "HalfCheetah-v5").train(1)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("extra", MODULES)
def test_each_suite_runs_from_end_to_end(extra, tmp_path):
    pytest.importorskip(MODULES[extra])
    summary = bench.run(extra, preset="smoke", jobs=1, out=tmp_path, report=False, quiet=True)
    assert {run.status for run in summary.runs} == {"done"}
