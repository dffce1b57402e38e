"""A folder keeps what `reproduce` needs, wherever it is taken."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bench
from bench.cli.app import main
from bench.reproducing.rerun import _agreement, _sampled
from bench.reproducing.saved_job import saved_job
from bench.store.folder import read_folder
from bench.store.selection import Run, current_runs
from tests.helpers import ROOT
from tests.reporting.making import LOW, result

ENV = """
from gymnasium.envs.classic_control import CartPoleEnv
class Pole(CartPoleEnv):
    pass
"""
SCRIPT = """
from __future__ import annotations
from dataclasses import dataclass
import torch
import bench
from algos.agent import AgentConfig, SingleAgent
from algos.parts.settings import Fraction
from leaning import lean

@dataclass(frozen=True)
class Config(AgentConfig):
    chance: Fraction = 0.5

class Coin(SingleAgent):
    def act(self, obs):
        return torch.rand(len(obs)) < lean(self.config.chance)
    def observe(self, step): pass
    def learn(self): pass
    def policy(self): return self.act

summary = bench.run(algos=[Coin], envs="pole.py:Pole", preset="smoke", steps=32, jobs=2,
                    out="results", report=False)
assert summary.trained == 2 and not summary.failed
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Made by a script without a main guard, on two workers, in a project that is then deleted."""
    project = tmp_path_factory.mktemp("project")
    files = {"train.py": SCRIPT, "pole.py": ENV, "leaning.py": "def lean(chance): return chance"}
    for name, text in files.items():
        (project / name).write_text(text)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "train.py"], cwd=project, env=environment, check=True)
    moved = shutil.move(project / "results", tmp_path_factory.mktemp("elsewhere"))
    shutil.rmtree(project)
    return moved


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "results")


def edit_results(folder, change):
    for path in folder.rglob("*.json"):
        change(data := json.loads(path.read_text()))
        path.write_text(json.dumps(data))


@pytest.mark.drill
def test_a_folder_is_reproduced_from_its_own_copy_of_the_code(folder, capsys):
    kept = {path.name for path in (folder / "sources").rglob("*.*")}
    assert kept == {"class.pickled", "train.py", "leaning.py", "pole.py"}
    edit_results(folder, lambda data: data["provenance"]["versions"].update(torch="1.0"))
    reproduction = bench.reproduce(folder, jobs=1)
    assert [(row.algo, row.seeds, row.verdict) for row in reproduction.rows] == [
        ("Coin", 2, "identical")
    ]
    assert reproduction.agrees and "torch: 1.0 then" in str(reproduction)
    assert "runs the code kept in" in capsys.readouterr().err


@pytest.mark.drill
def test_the_code_is_found_from_within_a_tasks_folder(folder, monkeypatch):
    monkeypatch.chdir(next(iter(read_folder(folder))).parents[1])
    (path, result), _ = read_folder(Path()).items()
    assert "class.pickled" in saved_job(result, path).bundle.files


@pytest.mark.drill
def test_nothing_in_a_folder_names_a_place(folder):
    (pickled,) = folder.rglob("class.pickled")
    contents = [path.read_bytes() for path in folder.rglob("*.*")]
    for content in [*contents, base64.b64decode(pickled.read_text().partition(":")[2])]:
        assert b"project0" not in content and bytes(ROOT) not in content


@pytest.mark.drill
@pytest.mark.parametrize(
    "change",
    [
        {"algorithm": "../../outside.py:Agent"},
        {"task": {"source": "/outside.py"}},
        {"import_path": ["../.."]},
        {"source": "0" * 12},
    ],
)
def test_a_recipe_cannot_reach_out_of_its_folder(folder, change):
    edit_results(folder, lambda data: data["recipe"].update(change))
    with pytest.raises(bench.UsageError, match="nothing in"):
        bench.reproduce(folder)


@pytest.mark.drill
@pytest.mark.parametrize(
    ("shift", "commit", "verdict"),
    [(0.1, "same", "different"), (0.1, "other", "consistent"), (50, "other", "different")],
)
def test_scores_may_move_by_noise_only_on_another_installation(folder, shift, commit, verdict):
    base, *_ = read_folder(folder).values()

    def run(seed, score, commit):
        changes = {"seeds": [seed], "scores": [[score]], "provenance": {"commit": commit}}
        return Run(base.model_copy(update=changes), seed)

    pairs = [(run(seed, seed, "same"), run(seed, seed + shift, commit)) for seed in range(5)]
    assert _agreement(pairs, 0.05).verdict == verdict


def test_a_sample_takes_whole_rows_at_random_and_the_quick_ones_first():
    def row(algo, seconds=1, task="built_in"):
        made = result(algo, "a", LOW, phases={"loss": seconds})
        protocol = made.protocol.model_copy(update={"task": {task: "a"}})
        return made.model_copy(update={"protocol": protocol})

    runs = current_runs([row("a"), row("b"), row("c"), row("slow", 999), row("foreign", task="id")])
    samples = [sorted(run.result.algo for run in _sampled(runs, 2)) for _ in range(100)]
    assert set(map("".join, samples)) == {"aaaaabbbbb", "aaaaaccccc", "bbbbbccccc"}
    assert len(_sampled(runs, 9)) == len(runs)


@pytest.mark.drill
def test_the_shipped_results_are_reproduced_by_name(folder, monkeypatch, capsys):
    monkeypatch.setattr("bench.store.baselines.FOLDERS", [folder])
    assert main(["reproduce", "baselines", "--jobs", "1"]) == 0
    assert "identical  Coin on" in capsys.readouterr().out
