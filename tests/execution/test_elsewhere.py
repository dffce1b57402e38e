"""Runs on a cluster, in shards, and from other people's folders."""

import json
import shutil
import subprocess
import sys

import pytest

from bench.execution.dask_cluster import mismatch
from tests.helpers import ROOT, bench_command, stored_scores

ENV = """
import gymnasium as gym
from envs.lengths import LIMIT

def make():
    return gym.make("CartPole-v1", max_episode_steps=LIMIT)
"""
ALGO = """
import os, time
from pathlib import Path
from algos import Base, ppo

class Mine(Base, ppo.PPO):
    def learn(self):
        if gate := os.environ.get("TEST_GATE"):
            Path(gate).touch()
            time.sleep(1000)
        return super().learn()
"""
ARGUMENTS = [
    "run",
    "--algo=algos/ppo.py:Mine",
    "--env=envs/task.py:make",
    "--preset=smoke",
    "--seeds=4",
    "--cohort-size=1",
    "--no-report",
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project with an `envs` and an `algos` of its own, and the scores of a local run."""
    folder = tmp_path_factory.mktemp("project")
    files = {
        "envs/__init__.py": "",
        "envs/task.py": ENV,
        "envs/lengths.py": "LIMIT = 123",
        "algos/__init__.py": "from .base import Base",
        "algos/base.py": "class Base: pass",
        "algos/ppo.py": ALGO,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    done = bench_command(*ARGUMENTS, "--out=local", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert len(stored_scores(folder / "local")) == 4
    return folder


@pytest.mark.drill
def test_an_edit_to_a_projects_own_package_is_noticed(project, tmp_path):
    shutil.copytree(project, tmp_path / "copy")
    (tmp_path / "copy/algos/base.py").write_text("class Base: edited = True")
    done = bench_command(*ARGUMENTS, "--out=local", "--dry-run", cwd=tmp_path / "copy")
    assert "Cohorts to train: 4" in done.stdout, done.stderr


@pytest.mark.drill
def test_two_shards_copied_together_are_one_run(project, tmp_path):
    for shard in (1, 2):
        out = tmp_path / str(shard)
        done = bench_command(
            *ARGUMENTS, f"--shard={shard}/2", "--jobs=1", "--out", out, cwd=project
        )
        assert done.returncode == 0, done.stderr
        assert len(stored_scores(out)) == 2
    shutil.copytree(tmp_path / "1", tmp_path / "2", dirs_exist_ok=True)
    assert stored_scores(tmp_path / "2") == stored_scores(project / "local")


@pytest.mark.drill
def test_a_cluster_that_loses_a_worker_gives_the_scores_of_a_local_run(
    project, start, tmp_path, monkeypatch
):
    pytest.importorskip("distributed")
    local_only = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    contact = tmp_path / "scheduler.json"
    scheduler = start(
        "-m", "dask", "scheduler", *local_only, "--port=0", "--scheduler-file", contact
    )
    scheduler.until(lambda: contact.exists() and contact.read_text().endswith("}"))
    address = json.loads(contact.read_text())["address"]

    def start_worker(name):
        options = ["--nthreads=1", "--no-nanny", f"--local-directory={tmp_path / name}"]
        return start("-m", "dask", "worker", address, *local_only, *options)

    survivor = start_worker("survivor")
    with monkeypatch.context() as patch:  # This one holds on to its cohort until it is killed.
        patch.setenv("TEST_GATE", str(tmp_path / "holding"))
        doomed = start_worker("doomed")
    for worker in (survivor, doomed):
        worker.until(lambda worker=worker: "Registered to" in worker.output)

    out = tmp_path / "out"
    run = start("-m", "bench", *ARGUMENTS, "--cluster", address, "--out", out, cwd=project)
    run.until((tmp_path / "holding").exists)
    doomed.kill()
    assert run.wait() == 0, run.output
    assert doomed.seen and not doomed.orphans()
    assert stored_scores(out) == stored_scores(project / "local")
    assert list((tmp_path / "survivor").rglob("user/envs/lengths.py"))


def test_versions_must_match_but_for_the_build_and_the_extras():
    ours = {"python": "3.11.7", "torch": "2.13.0+cpu", "mujoco": "4.2.0"}
    assert mismatch(ours, {"python": "3.11.9", "torch": "2.13.0+cu130"}) is None
    assert (
        mismatch(ours, {"python": "3.11.7", "torch": "2.11.0"})
        == "has torch 2.11.0, not 2.13.0+cpu"
    )
    assert "mujoco 3.0.0" in mismatch(ours, ours | {"mujoco": "3.0.0"})


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_cohort_runs_the_smoke_preset_outside_the_checkout(source, tmp_path):
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pip, package = [python, "-m", "pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--constraint", ROOT / "constraints.txt", package], check=True)
    (tmp_path / "project/envs").mkdir(parents=True)
    (tmp_path / "project/envs/__init__.py").write_text("raise ImportError('not for Cohort')")
    command = [python, "-m", "bench", "run", "--preset=smoke"]
    subprocess.run(command, cwd=tmp_path / "project", check=True)
    assert (tmp_path / "project/reports/local/index.html").is_file()
    assert list(tmp_path.glob("venv/lib/*/site-packages/bench/baselines/cartpole/ppo/*.json"))
    assert list(tmp_path.glob("venv/lib/*/site-packages/bench/baselines/report/index.html"))
