"""Where algorithms come from: `new`, files, entry points and classes."""

import os
import sys

import pytest

import bench
from algos.ppo import PPO
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.planning.variants import expand_variants
from bench.registry.algorithms import algorithm_names, find_algorithm, reference_to
from bench.training.torch_env import spec_of
from envs.catalog import built_in
from tests.helpers import ROOT, cohort_agents, drill_unless_classic, same_bits, small_trial

CELL = """
from algos.random import Random
BONUS = 1
def bonus():
    return BONUS
class Mine(Random):
    def learn(self):
        bonus()
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run_key(algo, env="cartpole"):
    return make_plan(Request(None, [reference_to(algo)], [env], "smoke")).jobs[0].run_key


TASKS = ["cartpole", "pendulum", "crafting", "forage", "pointmaze", "bitflip", "sparse-goal"]


@pytest.mark.parametrize(
    "algo", [pytest.param(algo, marks=drill_unless_classic(algo)) for algo in cohort_agents()]
)
def test_an_unchanged_copy_has_the_lineage_and_the_weights_of_its_original(algo):
    bench.new("twin", algo)
    copy, original = find_algorithm("twin"), find_algorithm(algo)
    assert copy.lineage == [*original.lineage, "twin"]
    task = next(name for name in TASKS if not copy.misfit(spec_of(built_in()[name]())))
    one, other = (small_trial(name, task, seeds=[0], budget=40).finish() for name in ("twin", algo))
    assert same_bits(one.agent.state_dict(), other.agent.state_dict())


@pytest.mark.parametrize(("off_policy", "example"), [(False, "plain_ppo"), (True, "plain_dqn")])
def test_a_template_is_its_example_and_fits_the_whole_frontier(off_policy, example):
    bench.new("mine", off_policy=off_policy)
    both = "mine", f"{ROOT}/examples/{example}.py"
    one, other = (small_trial(name, "bitflip", seeds=[0], budget=200).finish() for name in both)
    assert same_bits(one.agent.state_dict(), other.agent.state_dict())
    assert not make_plan(Request("frontier", ["mine"], preset="smoke")).unsupported
    assert "mask" in find_algorithm("mine").misfit(spec_of(built_in()["tictactoe"]()))


def test_new_refuses_two_starting_points():
    with pytest.raises(bench.UsageError, match="drop one"):
        bench.new("mine", "dqn", off_policy=True)


def test_a_copy_that_borrows_the_winner_of_a_search_is_not_tuned():
    bench.new("my-ppo", "ppo")
    copy, original = run_key("my-ppo", "locks"), run_key("ppo", "locks")
    assert copy.settings == original.settings
    assert (copy.tuning, original.tuning.candidates) == (None, 16)


def test_a_file_elsewhere_is_swept_by_its_label(tmp_path):
    (path := tmp_path / "away/mine.py").parent.mkdir()
    path.write_text("from algos.ppo import PPO\nclass Mine(PPO): ...")
    rows = expand_variants(["dqn", str(path)], {"mine.py:Mine": {"clip": [0.1]}})
    assert [row.label for row in rows] == ["dqn", "mine.py:Mine[clip=0.1]"]


def test_a_copy_takes_the_tuned_settings():
    bench.new("my-ppo", "ppo")
    assert run_key("my-ppo", "breakout").settings == run_key("ppo", "breakout").settings
    assert run_key("ppo", "breakout").settings != run_key("ppo").settings


@pytest.mark.parametrize("name", ["mine", "ppo", "json", "../up", "Mine!", "1st", "class", ""])
def test_new_refuses_a_bad_or_taken_name_and_changes_nothing(name, tmp_path):
    (tmp_path / "mine.py").write_text("precious")
    with pytest.raises(bench.UsageError):
        bench.new(name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_broken_file_names_its_line_and_spares_the_others(tmp_path, caplog):
    path = bench.new("flawed").path
    path.write_text("1 / 0\n" + path.read_text())
    (tmp_path / "unrelated.py").write_text("raise SystemExit")
    assert "flawed" in algorithm_names() and "unrelated" not in algorithm_names()
    with pytest.raises(bench.UsageError, match=r"ZeroDivisionError.*flawed.py, line 1\)"):
        find_algorithm("flawed")
    assert "ppo" in [variant.label for variant in expand_variants(["*"], {})]
    assert "flawed is left out" in caplog.text


def test_an_edited_neighbour_is_noticed_within_one_process(tmp_path):
    (tmp_path / "lone.py").write_text(
        "from dataclasses import dataclass\nfrom algos import ppo\nfrom lone_rates import RATE\n"
        "@dataclass(frozen=True)\nclass Config(ppo.Config):\n    rate: int = RATE\n"
        "class Lone(ppo.PPO):\n    config: Config\n"
    )
    for rate in (1, 2):
        (tmp_path / "lone_rates.py").write_text(f"RATE = {rate}\n")
        os.utime(tmp_path / "lone_rates.py", (0, 0))  # As if within the same second.
        assert run_key("lone.py").settings["rate"] == rate


def test_an_entry_point_is_found_and_a_broken_one_harms_no_other(tmp_path):
    (tmp_path / "plugged.py").write_text(CELL)
    (info := tmp_path / "plugged-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugged\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[cohort.algorithms]\nplugged-in = plugged:Mine\nunplugged = nowhere:Gone\n"
    )
    sys.path.insert(0, str(tmp_path))
    assert run_key("plugged-in").algo == "plugged-in"
    with pytest.raises(bench.UsageError, match="No module named 'nowhere'"):
        find_algorithm("unplugged")


def test_a_class_without_a_file_has_a_fingerprint_that_follows_its_code():
    def code(cell):
        exec(cell, namespace := {"__name__": "__main__"})
        return run_key(namespace["Mine"]).code

    assert code(CELL) == code("\n# Run again, further down.\n" + CELL)
    assert code(CELL) != code(CELL.replace("BONUS = 1", "BONUS = 2"))
    assert code(CELL) != code(CELL.replace("return BONUS", "return -BONUS"))


def test_a_registered_class_goes_by_its_name_and_other_things_are_refused():
    assert reference_to(PPO) == "ppo"
    with pytest.raises(bench.UsageError, match="not a subclass of Agent, SingleAgent or Trainer"):
        reference_to(dict)
