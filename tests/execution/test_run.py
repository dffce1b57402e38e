"""Whole runs, with real workers."""

import csv
import getpass
import json
import socket
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import gymnasium as gym
import pytest

import bench
from bench.cli.app import main
from bench.store.folder import read_folder
from tests.helpers import ROOT, bench_command, stored_scores

SMALL = {
    "algos": ["ppo", "dqn"],
    "envs": ["cartpole"],
    "preset": "smoke",
    "steps": 1600,
    "report": False,
    "quiet": True,
}

MINE = """
import torch
from algos.random import Random

CHOICE = 0

class Fixed(Random):
    def policy(self):
        return lambda obs: CHOICE * (obs[..., 3] > 0).long()

class Crashes(Random):
    def learn(self):
        raise RuntimeError("no good")

class Diverges(Random):
    weight = None
    def learn(self):
        self.weight = torch.tensor([0.0, torch.nan])
        return {"loss": self.weight}

class Pauses(Random):
    def learn(self):
        breakpoint()
"""


@pytest.fixture(scope="module")
def ten_seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ten-seeds")
    assert bench.run(**SMALL, seeds=10, jobs=2, out=folder).trained == 4
    return folder


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.drill
def test_one_worker_and_growing_seed_counts_store_the_scores_of_one_run(ten_seeds, tmp_path):
    trained = [bench.run(**SMALL, seeds=n, jobs=1, out=tmp_path).trained for n in (3, 5, 10, 4)]
    assert trained == [2, 2, 2, 0]
    assert stored_scores(tmp_path) == stored_scores(ten_seeds)
    assert len({tuple(curve) for curve in stored_scores(tmp_path).values()}) > 10


def test_a_second_run_trains_nothing_and_changes_nothing(ten_seeds):
    before = contents(ten_seeds)
    summary = bench.run(**SMALL, seeds=10, out=ten_seeds)
    assert (summary.trained, len(summary.runs)) == (0, 20)
    assert contents(ten_seeds) == before


def test_a_result_says_how_it_was_made_and_not_by_whom(ten_seeds):
    path = next(iter(read_folder(ten_seeds)))
    text = path.read_text()
    stored = json.loads(text)
    assert stored["format"] == 1
    assert stored["provenance"]["versions"]["torch"] == metadata.version("torch")
    assert stored["scale"]["reference"] == 500
    assert stored["scale"]["random"] == pytest.approx(22, abs=1.5)
    assert {"train_return", "grad_norm"} <= stored["metrics"].keys()
    for private in (
        ROOT,
        ten_seeds,
        Path.home(),
        f'"{getpass.getuser()}"',
        f'"{socket.gethostname()}"',
    ):
        assert str(private) not in text


def test_export_writes_a_row_for_each_evaluation(ten_seeds, tmp_path):
    assert main(["export", str(ten_seeds), "--csv", str(tmp_path / "scores.csv")]) == 0
    with (tmp_path / "scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:6] == ["algo", "env", "seed", "step", "score", "seconds"]
    assert len(rows) == 2 * 10 * 3
    curve = [row for row in rows if (row["algo"], row["seed"]) == ("ppo", "7")]
    assert [int(row["step"]) for row in curve] == [0, 800, 1600]
    assert [float(row["score"]) for row in curve] == stored_scores(ten_seeds)["ppo", "cartpole", 7]


def test_the_kept_policy_earns_its_stored_score_on_gymnasiums_own_environment(tmp_path):
    from bench.training.torch_env import Purpose, env_seeds

    algo = "ppo[normalize_obs=true,recurrence=gru]"
    bench.run(**SMALL | {"algos": [algo], "envs": ["CartPole-v1"]}, seeds=3, out=tmp_path)
    policy = bench.load_policy(tmp_path, algo, "CartPole-v1", seed=2)
    env, total = gym.make("CartPole-v1"), 0
    for seed in env_seeds([2], 4, Purpose.EVALUATION).tolist():
        obs, ended = env.reset(seed=seed)[0], False
        policy.reset()
        while not ended:
            obs, reward, *ends, _ = env.step(policy(obs))
            total, ended = total + reward, any(ends)
    scores = stored_scores(tmp_path)
    assert total / 4 == scores[algo, "CartPole-v1", 2][-1] != scores[algo, "CartPole-v1", 0][-1]


@pytest.mark.drill
def test_an_edit_makes_a_new_revision_and_undoing_it_brings_the_old_one_back(mine, tmp_path):
    def run_with(choice):
        mine.write_text(MINE.replace("CHOICE = 0", f"CHOICE = {choice}"))
        summary = bench.run(**SMALL | {"algos": [f"{mine}:Fixed"]}, out=tmp_path / "out")
        return summary.trained, stored_scores(tmp_path / "out")

    (first, old), (second, new), (third, old_again) = map(run_with, (0, 1, 0))
    assert (first, second, third) == (1, 1, 0)
    assert old == old_again != new


@pytest.mark.drill
def test_an_edit_during_a_run_does_not_reach_it(mine, tmp_path, monkeypatch):
    from bench.planning import plan

    def plan_and_then_edit(planner, make_plan=plan.Planner.plan):
        planned = make_plan(planner)
        mine.write_text("raise RuntimeError('half written')")
        return planned

    monkeypatch.setattr(plan.Planner, "plan", plan_and_then_edit)
    summary = bench.run(**SMALL | {"algos": [f"{mine}:Fixed"]}, out=tmp_path / "out")
    assert [run.status for run in summary.runs] == ["done", "done"]


@pytest.mark.drill
def test_the_command_goes_on_past_a_crash_marks_divergence_and_ends_with_its_report(mine, tmp_path):
    algos = [f"--algo=mine.py:{name}" for name in ("Crashes", "Diverges", "Fixed")]
    done = bench_command("run", *algos, "--env=cartpole", "--preset=smoke", cwd=tmp_path)
    assert done.returncode == 1
    assert "RuntimeError: no good (mine.py, line 13)" in done.stderr
    assert "\r" not in done.stderr
    assert "(2 failed)" in done.stdout and "(1 diverged)" in done.stdout
    assert done.stdout.splitlines()[-1] == f"Report: {Path('reports/local/index.html')}"
    assert (tmp_path / "reports/local/index.html").is_file()
    results = {r.algo: r for r in read_folder(tmp_path / "results/local").values()}
    assert results["mine.py:Diverges"].diverged == {1: 1000}
    assert None not in results["mine.py:Diverges"].scores[0]


def test_debug_stops_at_the_first_nan_and_stores_nothing(mine, tmp_path):
    with pytest.raises(
        FloatingPointError, match="seed 1: first NaN in the metric `loss` at step 8"
    ):
        bench.run(**SMALL | {"algos": [f"{mine}:Diverges"]}, debug=True, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_debug_trains_in_this_process_so_that_breakpoints_work(mine, tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: pauses.append(True))
    request = SMALL | {"algos": [f"{mine}:Pauses"], "steps": 16, "report": True}
    assert bench.run(**request, debug=True, out=tmp_path / "out").report is None
    assert len(pauses) == 2
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", ["algos", "envs", "suites"])
def test_list_gives_json_objects_with_names(kind, capsys):
    assert main(["list", kind, "--json"]) == 0
    names = {entry["name"] for entry in json.loads(capsys.readouterr().out)}
    assert names & {"qrdqn", "doorkey", "discrete"}


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from bench.cli.app import main; main(['run', '--help']);"
        "assert not {'torch', 'numpy', 'pandas', 'numba', 'rich'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--sweep" in done.stdout
