import shutil
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import bench
from bench.planning.plan import make_plan
from bench.planning.request import Request
from envs.adapter import GymnasiumBatch
from envs.adapter.recorded import Recorded
from envs.batch import EnvError
from envs.control.cartpole import CartPole
from envs.control.pendulum import Pendulum
from envs.grid.courier import Courier
from tests.envs.adapter.toys import Counter, counter
from tests.helpers import same_bits

minari = pytest.importorskip("minari")


def write_dataset(folder, env, episodes):
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    (folder / "data").mkdir(parents=True)
    spaces = env.observation_space, env.action_space
    storage = MinariStorage.new(folder / "data", *spaces, jpeg_encoding=False)
    storage.update_metadata({"dataset_id": "mine-v0", "minari_version": minari.__version__})
    storage.update_episodes(EpisodeBuffer(**episode) for episode in episodes)
    return folder


def counting(length, terminated):
    """An episode whose observations are its length and its age."""
    last = np.arange(length) == length - 1
    return {
        "observations": np.array([[length, age, 0, 0] for age in range(length + 1)], np.float32),
        "actions": np.arange(length) % 2,
        "rewards": np.ones(length),
        "terminations": last & terminated,
        "truncations": last & (not terminated),
    }


@pytest.fixture
def dataset(tmp_path):
    episodes = [counting(2, True), counting(3, False), counting(4, True)]
    return write_dataset(tmp_path / "mine-v0", CartPole(), episodes)


def test_every_step_of_every_episode_is_played_before_any_twice(dataset):
    env = Recorded(str(dataset), CartPole(), 5)
    obs, seen = env.reset(range(5)), []
    for _ in range(9):
        actions = env.expert_actions()
        outcome = env.step(actions)
        (length, age), ended = obs[:, :2].T, outcome.terminated | outcome.truncated
        assert (actions == age % 2).all() and (outcome.next_obs[:, 1] == age + 1).all()
        assert (ended == (age + 1 == length)).all()
        assert (outcome.truncated == ended & (length == 3)).all()
        seen.append(10 * length + age)
        obs = outcome.obs
    assert np.sort(seen, axis=0).T.tolist() == [[20, 21, 30, 31, 32, 40, 41, 42, 43]] * 5
    restored = Recorded(str(dataset), CartPole(), 5)
    restored.load_state_dict(env.state_dict())
    assert same_bits(restored.step(None), env.step(None))


def test_a_dict_observation_is_played_back(tmp_path):
    obs = Courier(3).reset(range(3))
    folder = write_dataset(tmp_path, Courier(), [counting(2, True) | {"observations": obs}])
    played = Recorded(str(folder), Courier(), 1).reset([0])
    assert same_bits(played, {key: part[:1] for key, part in obs.items()})


def suite_for(folder, source="cartpole", dataset="mine-v0"):
    path = folder / "mine.toml"
    path.write_text(
        f'algos = ["bc"]\n[env.mine]\nsource = "{source}"\ndemonstrations = "{dataset}"'
    )
    return path


@pytest.mark.drill
def test_bc_learns_from_the_dataset_and_is_scored_on_the_task(dataset, tmp_path):
    out = tmp_path / "results"
    bench.run(suite=suite_for(tmp_path), preset="smoke", jobs=1, out=out, report=False)
    metrics = bench.load_metrics(out).query("step == 2000").groupby("metric")["value"].mean()
    assert metrics["train_return"] == pytest.approx(3, abs=0.1) and metrics["top_1_accuracy"] > 0.9
    assert bench.load_results(out)["score"].min() > 7
    assert not any(str(tmp_path) in path.read_text() for path in out.rglob("*.json"))


def test_the_protocol_follows_a_datasets_contents_and_not_its_place(dataset, tmp_path):
    def protocol(name):
        return make_plan(Request(suite_for(tmp_path, dataset=name))).jobs[0].run_key.protocol.id

    shutil.copytree(dataset, tmp_path / "copy")
    write_dataset(tmp_path / "other", CartPole(), [counting(5, True)])
    assert protocol("mine-v0") == protocol("copy") != protocol("other")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"source": "acrobot"}, "dataset's observations are"),
        ({"dataset": "no"}, "no Minari dataset"),
    ],
)
def test_a_dataset_that_does_not_fit_is_refused_before_training(dataset, tmp_path, wrong, message):
    with pytest.raises(bench.UsageError, match=message):
        make_plan(Request(suite_for(tmp_path, **wrong)))


def test_actions_beyond_the_bounds_are_clipped_as_the_task_would(tmp_path):
    episode = counting(3, True) | {"observations": np.zeros((4, 3), np.float32)}
    episode["actions"] = np.float32([[-9], [0.5], [7]])
    env = Recorded(str(write_dataset(tmp_path, Pendulum(), [episode])), Pendulum(), 1)
    env.reset([0])
    assert [(env.expert_actions().item(), env.step(None))[0] for _ in range(3)] == [-2, 0.5, 2]


def test_minigrid_is_played_back_as_the_task_shows_it(tmp_path):
    pytest.importorskip("minigrid")
    plain, actions = gym.make("MiniGrid-GoToDoor-5x5-v0"), np.array([0, 1, 1])
    seen = [plain.reset(seed=4)[0], *(plain.step(action)[0] for action in actions)]
    obs = {key: np.array([each[key] for each in seen]) for key in ("image", "direction")}
    obs["mission"] = [each["mission"] for each in seen]
    space = spaces.Dict({**plain.observation_space, "mission": spaces.Text(99)})
    recorder = SimpleNamespace(observation_space=space, action_space=plain.action_space)
    episode = counting(3, True) | {"observations": obs, "actions": actions}
    folder = str(write_dataset(tmp_path, recorder, [episode]))

    live = GymnasiumBatch(partial(gym.make, plain.spec.id), 1)
    env = Recorded(folder, live, 1)
    assert same_bits(env.reset([0]), live.reset([4]))
    for action in actions:
        assert same_bits(env.step(None).next_obs, live.step(action[None]).next_obs)
    with pytest.raises(EnvError, match="dataset's observations are"):
        Recorded(folder, GymnasiumBatch(partial(gym.make, plain.spec.id, agent_view_size=3), 1), 1)


@pytest.mark.parametrize(
    ("infos", "mask"), [({"action_mask": np.int8([[0, 1]] * 3)}, [0, 1]), (None, [1, 1])]
)
def test_a_task_with_a_mask_takes_a_recording_of_its_plain_observations(tmp_path, infos, mask):
    episode = counting(2, True) | {"observations": np.ones((3, 1), np.float32), "infos": infos}
    task = GymnasiumBatch(counter(action_masks=lambda env: [0, 1]), 1)
    obs = Recorded(str(write_dataset(tmp_path, Counter, [episode])), task, 1).reset([0])
    assert (obs["observation"].tolist(), obs["action_mask"].tolist()) == ([[1]], [mask])
