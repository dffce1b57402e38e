"""Stable-Baselines3's, RL Zoo's and CleanRL's folders."""

import sys

import numpy as np
import pytest

from bench import UsageError, import_results
from bench.cli.app import main
from bench.store.importing.naming import BUILT_IN
from envs.catalog import built_in
from tests.store.made import curves, files, write_cleanrl, write_monitor, write_zoo


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_zoo_folder_gives_evaluations_and_not_training_returns(tmp_path, out):
    for algo in ("a2c", "ppo"):
        for seed in (1, 2):
            write_zoo(tmp_path / "logs" / algo / f"CartPole-v1_{7 + seed}", algo, seed)
    results = import_results(tmp_path / "logs", out=out)
    assert curves(out) == {
        (f"{algo} (rl-zoo3)", "cartpole", seed): {2000: 20 + seed, 4000: 40 + seed, 6000: 60 + seed}
        for algo in ("a2c", "ppo")
        for seed in (1, 2)
    }
    [protocol] = {result.protocol.id: result.protocol for result in results}.values()
    assert (protocol.steps, protocol.eval_episodes, protocol.measure) == (6000, 3, "return")
    first = results[0]
    assert first.settings == {"learning_rate": "lin_0.001", "policy_kwargs": {"layers": [8, 8]}}
    assert first.imported == "rl-zoo3"
    assert "CartPole-v1 is shown as cartpole" in first.notes[0]
    assert not any(str(tmp_path).encode() in content for content in files(out).values())


def test_other_settings_and_unfinished_runs_are_not_pooled(tmp_path, out, caplog):
    def run(seed, **changes):
        return import_results(write_zoo(tmp_path / str(seed), seed=seed, **changes), out=out)[0]

    first, second = run(1), run(2, steps=(2500, 5000))
    assert first.series == second.series
    assert run(3, lr=0.01).revision != first.revision
    assert "different hyperparameters" in caplog.text
    unfinished = run(4, steps=(1000, 2000))
    assert unfinished.protocol.steps == 2000
    assert "ends well short of its 6,000 steps" in unfinished.notes[-1]


def test_the_budget_is_the_configs_unless_the_command_gave_one(tmp_path, out):
    folder = write_zoo(tmp_path / "run", steps=(50_000, 100_000), n_timesteps=-1)
    assert import_results(folder, out=out)[0].protocol.steps == 100_000


def test_a_task_keeps_its_id_when_asked_or_changed(tmp_path, out):
    [asked] = import_results(write_zoo(tmp_path / "a"), out=out, env="CartPole-v1", algo="tuned")
    assert (asked.algo, asked.env) == ("tuned (rl-zoo3)", "CartPole-v1")
    [changed] = import_results(write_zoo(tmp_path / "b", env_kwargs={"g": 1}), out=out)
    assert (changed.env, changed.protocol.task["env_kwargs"]) == ("CartPole-v1", {"g": 1})


def test_ids_are_mapped_to_built_in_tasks():
    assert set(BUILT_IN.values()) <= set(built_in())


def test_monitor_files_are_merged_by_time_and_marked_as_training_returns(tmp_path, out):
    paths = [
        write_monitor(tmp_path / "0.monitor.csv", [(1.0, 100, 1.0), (3.0, 300, 9.0)], start=100),
        write_monitor(tmp_path / "1.monitor.csv", [(2.0, 600, 0.5)], start=105),
    ]
    with pytest.raises(UsageError, match=r"algorithm or seed\. Give --algo and --seed"):
        import_results(tmp_path, out=out)
    [result] = import_results(*paths, out=out, algo="ppo", seed=3)
    assert curves(out) == {("ppo (sb3)", "cartpole", 3): {100: 1.0, 700: 2.0, 1000: 3.0}}
    assert result.protocol.measure == "training return"


@pytest.mark.parametrize(
    ("name", "start", "warned"), [("1", 100, False), ("1", 900, True), ("eval", 100, True)]
)
def test_monitor_files_that_may_be_two_runs_give_a_warning(tmp_path, caplog, name, start, warned):
    write_monitor(tmp_path / "0.monitor.csv", [(1.0, 10, 5.0)], start=100)
    write_monitor(tmp_path / f"{name}.monitor.csv", [(1.0, 10, 5.0)], start=start)
    import_results(tmp_path, out=tmp_path / "out", algo="ppo", seed=0)
    assert ("read as one run" in caplog.text) == warned


def test_two_runs_cannot_be_given_one_seed(tmp_path, out):
    for name, value in (("a", 1.0), ("b", 2.0)):
        write_monitor(tmp_path / "logs" / name / "monitor.csv", [(value, 100, 1.0)])
    with pytest.raises(UsageError, match="seed 0 has other scores"):
        import_results(tmp_path / "logs", out=out, algo="ppo", seed=0)
    assert not out.exists()


def test_files_written_by_stable_baselines3_itself(tmp_path, out):
    sb3 = pytest.importorskip("stable_baselines3")
    import gymnasium as gym
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.monitor import Monitor

    with Monitor(gym.make("CartPole-v1"), str(tmp_path)) as env:
        judge = Monitor(gym.make("CartPole-v1"))
        callback = EvalCallback(judge, n_eval_episodes=2, eval_freq=50, log_path=str(tmp_path))
        sb3.DQN("MlpPolicy", env, buffer_size=100, seed=0, device="cpu").learn(100, callback)
    [scored] = import_results(tmp_path, out=out, algo="dqn", seed=0)
    assert (scored.env, scored.steps) == ("cartpole", [50, 100])
    assert scored.scores[0][-1] == callback.last_mean_reward
    [training] = import_results(tmp_path / "monitor.csv", out=out, algo="dqn", seed=0)
    assert training.scores == [env.get_episode_rewards()]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_reading_runs_no_code(tmp_path, out):
    folder, sprung = write_zoo(tmp_path / "run"), tmp_path / "sprung"
    (folder / "CartPole-v1" / "config.yml").write_text(
        f"trap: !!python/object/apply:builtins.open ['{sprung}', w]\n"
        "activation: !!python/name:torch.nn.ReLU ''\n"
    )
    [result] = import_results(folder, out=out)
    assert result.settings == {
        "trap": {"builtins.open": ["sprung", "w"]},
        "activation": "torch.nn.ReLU",
    }
    np.savez(folder / "evaluations.npz", timesteps=[1], results=np.array([[Trap(sprung)]]))
    with pytest.raises(UsageError, match=r"not an evaluations\.npz of plain numbers"):
        import_results(folder, out=out)
    assert not sprung.exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("evaluations.npz", "", r"evaluations\.npz is not"),
        ("CartPole-v1/args.yml", "a: [", r"args\.yml is not RL Zoo's YAML"),
        ("0.monitor.csv", "r,l,t\n1,2,3\n", r"monitor\.csv, line 1"),
        ("0.monitor.csv", '#{"t_start": 0}\nr,l,t\n1,2,3\n4,5\n', r"monitor\.csv, line 4"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, out, name, content, message):
    folder = write_zoo(tmp_path / "run")
    (folder / "evaluations.npz").unlink()
    (folder / name).write_text(content)
    with pytest.raises(UsageError, match=message):
        import_results(folder, out=out)


def test_cleanrl_gives_training_returns_and_its_seeds_pool(tmp_path, out):
    pytest.importorskip("tensorboard")
    [first] = import_results(write_cleanrl(tmp_path / "a", seed=1), out=out)
    [second] = import_results(write_cleanrl(tmp_path / "b", seed=2, last=1950), out=out)
    assert (first.algo, first.env, first.seeds) == ("ppo (cleanrl)", "cartpole", [1])
    assert first.steps == list(range(100, 2001, 100))
    assert first.scores == [[step / 10 - 2.5 for step in first.steps]]
    assert (first.protocol.measure, first.protocol.steps) == ("training return", 2048)
    assert first.settings == {"learning_rate": 0.00025, "anneal_lr": True}
    assert first.series == second.series


def test_cleanrl_evaluation_episodes_are_one_score_at_the_end(tmp_path, out):
    pytest.importorskip("tensorboard")
    [result] = import_results(write_cleanrl(tmp_path / "a", evaluation=[10, 20, 60]), out=out)
    assert (result.steps, result.scores) == ([2048], [[30]])
    assert (result.protocol.measure, result.protocol.eval_episodes) == ("return", 3)


def test_a_missing_extra_is_named(tmp_path, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.backend.event_processing.event_file_loader", None)
    (tmp_path / "events.out.tfevents.1").touch()
    with pytest.raises(UsageError, match=r'pip install "\.\[tensorboard\]"'):
        import_results(tmp_path, out=out)


def test_the_command_says_what_it_added_and_passed_over(tmp_path, out, capsys, caplog):
    write_zoo(tmp_path / "logs" / "done")
    write_monitor(tmp_path / "logs" / "crashed" / "monitor.csv", [])
    (tmp_path / "logs" / "mine.csv").touch()
    command = ["import", str(tmp_path / "logs"), "--out", str(out)]
    assert main(command) == 0
    assert "ppo (rl-zoo3) on cartpole: 1 seed\n" in capsys.readouterr().out
    assert "crashed" in caplog.text
    assert "mine.csv" in caplog.text
    assert main(command) == 0
    assert "Nothing new" in capsys.readouterr().out
    assert main(["import", str(out), "--out", str(out)]) == 2
    assert "need no import" in capsys.readouterr().err
