"""Monitor files of resumed runs, and those that count frames."""

import gzip

import pytest
import yaml

from bench import import_results
from tests.store.made import write_monitor

ATARI = "stable_baselines3.common.atari_wrappers.AtariWrapper"
SKIP = "stable_baselines3.common.atari_wrappers.MaxAndSkipEnv"


def read(folder, **options):
    [result] = import_results(folder, out=folder / "out", algo="ppo", seed=0, **options)
    return result


def test_a_resumed_run_keeps_its_order_in_every_file(tmp_path):
    write_monitor(tmp_path / "0.monitor.csv", [(1, 10, 5), (3, 10, 15), (5, 10, 4), (7, 10, 20)])
    write_monitor(tmp_path / "1.monitor.csv", [(2, 10, 6), (4, 10, 16), (6, 10, 7), (8, 10, 1)])
    result = read(tmp_path)
    assert (result.steps[-1], result.scores) == (80, [list(range(1, 9))])
    assert "resumed run" in result.notes[1]


def test_a_resumed_run_may_repeat_its_header_and_be_compressed(tmp_path):
    path = write_monitor(tmp_path / "monitor.csv", [(1, 10, 5), (2, 10, 15)])
    first = path.read_bytes()
    second = write_monitor(path, [(3, 10, 4), (4, 10, 20)], start=900).read_bytes()
    path.rename(tmp_path / "monitor.csv.gz").write_bytes(gzip.compress(first + second))
    assert read(tmp_path).scores == [[1, 2, 3, 4]]


def test_a_corrected_clock_is_no_restart(tmp_path):
    write_monitor(tmp_path / "0.monitor.csv", [(1, 10, 100), (2, 10, 99.5), (3, 10, 110)])
    write_monitor(tmp_path / "1.monitor.csv", [(4, 10, 120)], start=100)
    assert read(tmp_path).scores == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("env", "budget", "wrapper", "last", "warned"),
    [
        ("BreakoutNoFrameskip-v4", 600, [ATARI], 600, False),
        ("BreakoutNoFrameskip-v4", 1200, [ATARI], 600, False),
        ("QbertNoFrameskip-v0", 800, [{ATARI: {"frame_skip": 3}}], 800, False),
        ("ALE/Pong-v5", 2400, [{ATARI: {"frame_skip": 1}}], 2400, False),
        ("ALE/Pong-v5", 600, ATARI, 600, False),
        ("Mario-v0", 300, ["other.Wrapper", {SKIP: {"skip": 8}}], 300, False),
        ("ALE/Pong-v5", 2400, None, 2400, False),
        ("ALE/Pong-v5", None, None, 2400, False),
        ("SeaquestNoFrameskip-v4", 600, None, 600, True),
        ("SeaquestNoFrameskip-v4", 1200, None, 600, True),
        ("SeaquestNoFrameskip-v4", 2400, None, 2400, True),
        ("SeaquestNoFrameskip-v4", 1000, None, 600, True),
        ("SeaquestNoFrameskip-v4", None, None, 600, True),
        ("Maze-v0", 600, ["other.Wrapper"], 2400, True),
    ],
)
def test_frames_become_steps(tmp_path, caplog, env, budget, wrapper, last, warned):
    write_monitor(tmp_path / "0.monitor.csv", [(-5, 1200, 1), (9, 1200, 2)], env=env)
    saved = tmp_path / "saved"
    saved.mkdir()
    if budget:
        (saved / "args.yml").write_text(yaml.dump({"env": env, "n_timesteps": budget}))
    if wrapper:
        (saved / "config.yml").write_text(yaml.dump({"env_wrapper": wrapper}))
    result = read(tmp_path)
    assert (result.steps, result.scores) == ([last // 2, last], [[-5, 9]])
    assert ("--frame-skip" in caplog.text) == warned


@pytest.mark.parametrize("skip", [1, 3])
def test_an_option_settles_the_frame_skip(tmp_path, caplog, skip):
    write_monitor(tmp_path / "monitor.csv", [(9, 1200, 1)], env="PongNoFrameskip-v4")
    assert read(tmp_path, frame_skip=skip).steps == [1200 // skip]
    assert not caplog.messages
