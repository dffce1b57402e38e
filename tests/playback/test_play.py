import numpy as np
import pytest
from PIL import Image, ImageSequence

import bench
from bench.cli.app import main
from envs.grid.empty import Empty
from envs.pictures import picture
from tests.helpers import stored_scores

MINE = """
import gymnasium as gym
import numpy as np

class Blind(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        return self.count, 2.0, self.count == 3, False, {}

class Modeless(Blind):
    def render(self):
        return np.full((4, 8, 3), self.count / 3)

class Asked(Blind):
    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def render(self):
        return np.full((4, 8, 3), 85 * self.count, np.uint8) if self.render_mode else None

class Broken(Blind):
    def render(self):
        raise OSError("no display")
"""

SUITE = '[env.row]\nsource = "empty"\nkwargs.layout = "{}"\neval_episodes = 3'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "films.py").write_text(MINE)
    (tmp_path / "row.toml").write_text(SUITE.format("S..G"))
    return tmp_path


def frames_of(path):
    with Image.open(path) as gif:
        return [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]


def test_the_expert_is_filmed_from_the_start_to_the_goal(capsys):
    assert main(["play", "--env", "row", "--suite", "row.toml"]) == 0
    assert capsys.readouterr().out == "Wrote row-expert.gif. Return: 0.98\n"
    env, frames = Empty(layout="S..G"), frames_of("row-expert.gif")
    env.reset([0])
    assert len(frames) == 4
    for frame in frames:
        assert np.abs(frame - picture(env, 0)).max() < 16
        env.move([1], starting=np.zeros(1, bool))


@pytest.mark.parametrize(
    ("steps", "returns", "is_cut"),
    [(1, [2], True), (3, [6], True), (4, [6, 2], True), (6, [6, 6], False)],
)
def test_the_film_ends_with_its_episodes_or_its_steps(steps, returns, is_cut):
    assert bench.play("films.py:Asked", episodes=2, steps=steps)[1:] == (returns, is_cut)


@pytest.mark.parametrize("name", ["Asked", "Modeless"])
def test_an_outside_environment_is_filmed_to_its_last_frame(name):
    frames = frames_of(bench.play(f"films.py:{name}", out="new/film.gif").path)
    assert [frame.mean() for frame in frames] == [0, 85, 170, 255]
    assert frames[0].shape == (160, 320, 3)


def test_a_trained_policy_plays_the_episodes_that_it_was_scored_on(folder):
    (folder / "row.toml").write_text(SUITE.format("SSSG") + "\nmax_episode_steps = 5")
    bench.run("row.toml", algos=["ppo"], seeds=2, steps=4096, jobs=1, report=False, quiet=True)
    film = bench.play("row", "ppo", suite="row.toml", seed=1, episodes=3)
    score = stored_scores("results/local")["ppo", "row", 1][-1]
    assert np.mean(film.returns) == pytest.approx(score) and score > 0.9
    (folder / "row.toml").write_text(SUITE.format("SG"))
    with pytest.raises(bench.UsageError, match="other spaces"):
        bench.play("row", "ppo", suite="row.toml")


@pytest.mark.slow
def test_an_atari_game_shows_what_the_agent_sees():
    pytest.importorskip("ale_py")
    frames = frames_of(bench.play("ALE/Pong-v5", steps=20).path)
    assert len(frames) > 5 and frames[0].shape == (336, 336, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--env cartpol", "Did you mean 'cartpole'"),
        ("--env cartpole --algo expert", "has no expert"),
        ("--env cartpole --algo ppo", "results"),
        ("--env cartpole --out films.py", "ends in .gif"),
        ("--env cartpole --episodes 0", "--episodes"),
        ("--env cartpole --seed -1", "--seed"),
        ("--env films.py:Blind", "gives no image"),
        ("--env films.py:Broken", "no display"),
    ],
)
def test_what_cannot_be_filmed_is_refused(arguments, message, capsys, folder):
    assert main(["play", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(folder.glob("*.gif*"))
