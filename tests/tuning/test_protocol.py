"""A suite's tuning protocol gives every algorithm the same search."""

import math
import tomllib

import numpy as np
import pytest

import bench
from algos.parts.settings import Between, OneOf
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.store.result import Tuning
from bench.store.searches import read_searches
from bench.suites.reading import read_suite
from bench.tuning.design import design

SUITE = """
algos = ["ppo"]
steps = 1000
envs = ["cartpole", "acrobot", "lava"]

[tuning_protocol]
candidates = 8
seeds = 2
tasks = ["cartpole", "lava"]
"""
MINE = """
from algos import boot_dqn, dqn

class Mine(dqn.DQN):
    config: boot_dqn.Config
"""


@pytest.fixture
def suite(tmp_path, monkeypatch, workers):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fair.toml").write_text(SUITE)
    workers.score = lambda key: 100 - 30 * abs(math.log10(key.settings["lr"] / 3e-4))
    return "fair.toml"


def test_every_algorithm_gets_the_same_budget_and_compare_does_not_warn(suite, workers):
    first = bench.tune("dqn", suite=suite, out="out")
    assert {(key.env, *key.seeds) for key in workers.trained} == {
        (env, 500_000, 500_001) for env in ("cartpole", "lava")
    }
    assert first.best.settings.keys() == {"lr", "gamma", "epsilon_end", "explore_fraction"}
    assert 1.5e-4 < first.best.settings["lr"] < 6e-4
    spent = sum(len(key.seeds) * key.protocol.steps for key in workers.trained)
    assert first.budget == Tuning(candidates=8, seeds=2, tasks=["cartpole", "lava"], steps=spent)

    def warnings(suite):
        comparison = bench.compare("dqn", against="a2c", suite=suite, out="out", report=False)
        return [line for line in str(comparison).splitlines() if "Unequal tuning" in line]

    assert warnings(first.suite)
    both = bench.tune("a2c", suite=first.suite, out="out")
    assert both.budget == first.budget and not warnings(both.suite)
    written = tomllib.loads(both.suite.read_text())
    assert written["envs"] == ["cartpole", "acrobot", "lava"]
    assert written["settings"]["dqn"] == first.best.settings


def test_a_second_search_trains_nothing_and_the_candidates_scores_are_kept(suite, workers):
    summary, cohorts = bench.tune("dqn", suite=suite, out="out"), len(workers.trained)
    assert bench.tune("dqn", suite=suite, out="out") == summary and len(workers.trained) == cohorts
    (search,) = read_searches(["out"])
    assert (search.algo, search.tasks, len(search.candidates)) == ("dqn", ["cartpole", "lava"], 8)
    for stored, candidate in zip(search.candidates, summary.candidates, strict=True):
        assert stored.settings == candidate.settings
        finals = [scores.final for scores in stored.scores.values()]
        assert np.shape(finals) == (2, 2) and np.mean(finals) == pytest.approx(candidate.score)


def test_auc_judges_the_whole_curve(suite, workers):
    final, auc = (bench.tune("dqn", suite=suite, out="out", metric=m) for m in ("final", "auc"))
    assert auc.best.score == pytest.approx(final.best.score / 2)  # These curves rise from 0.
    with pytest.raises(bench.UsageError, match="auc"):
        bench.tune("dqn", suite=suite, metric="acu")


def test_equal_candidates_are_trained_once(suite, workers):
    summary = bench.tune("dqn", envs="lava", steps=1000, only="gamma", candidates=12, out="out")
    values = [key.settings["gamma"] for key in workers.trained]
    assert len(summary.candidates) == 12 and len(values) == len(set(values))
    assert (summary.budget.candidates, summary.budget.steps) == (len(values), len(values) * 5000)


def test_a_departure_is_named(suite, capsys):
    bench.tune("dqn", suite=suite, out="out", seeds=1, candidates=2)
    assert "departs from it by --candidates and --seeds" in capsys.readouterr().err


def test_a_protocol_names_tasks_of_its_suite(tmp_path):
    (tmp_path / "s.toml").write_text(SUITE.replace('["cartpole", "lava"]', '["lvaa"]'))
    with pytest.raises(bench.UsageError, match=r"tuning_protocol.*lava"):
        read_suite(tmp_path / "s.toml")


def test_the_design_starts_at_the_defaults_and_covers_each_range_evenly():
    spaces = {"a": Between(1e-4, 1.0, log=True), "b": Between(0.0, 8.0), "c": OneOf(0.1, 0.2)}
    drawn = design(spaces, {"a": 0.003, "b": 9.0, "c": 0.2}, 16)
    assert drawn[0] == {"a": 0.003, "b": 9.0, "c": 0.2}
    columns = {key: np.array([each[key] for each in drawn[1:]]) for key in spaces}
    assert min(np.histogram(np.log10(columns["a"]), 4, (-4, 0))[0]) >= 3
    assert min(np.histogram(columns["b"], 4, (0, 8))[0]) >= 3
    assert 6 <= (columns["c"] == 0.1).sum() <= 9


def test_a_search_keeps_nothing_of_the_winner_that_it_would_inherit(workers, tmp_path):
    (path := tmp_path / "mine.py").write_text(MINE)
    found = bench.tune(str(path), suite="frontier", candidates=2, out=tmp_path / "out")
    tried = {key.settings["explore_fraction"] for key in workers.trained}
    after = make_plan(Request(found.suite, envs=["locks"])).jobs[0].run_key
    before = make_plan(Request("frontier", [str(path)], ["locks"])).jobs[0].run_key
    assert tried == {after.settings["explore_fraction"]} == {0.2}
    assert before.settings["explore_fraction"] != 0.2
