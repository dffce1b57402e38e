import math
import shutil
import tomllib

import pytest

import bench
from algos.random import Random
from bench.cli.app import main
from bench.stats.summary import tuning_budget
from bench.store.folder import read_folder
from bench.store.result import Tuning
from tests.reporting.making import Said

DIAL = """
from dataclasses import dataclass
from typing import Annotated

from algos.agent import AgentConfig
from algos.parts.settings import Between, Count, OneOf, Positive, Widths
from algos.random import Random


@dataclass(frozen=True)
class Config(AgentConfig):
    dial: Annotated[Positive, Between(1, 100, log=True)] = 200.0
    clicks: Annotated[Count, Between(1, 9)] = 1
    hidden: Annotated[Widths, OneOf((8,), (4, 4))] = (2,)
    lr: Positive = 0.5
    gamma: str = "not the usual kind"

    def __post_init__(self):
        if self.clicks > 7:
            raise ValueError("too many clicks")


class Dial(Random):
    config: Config
"""


@pytest.fixture
def dial(tmp_path, monkeypatch, workers):
    """An algorithm that scores best with its dial at 10."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dial.py").write_text(DIAL)
    workers.score = lambda run_key: 100 - 30 * abs(math.log10(run_key.settings["dial"] / 10))
    return "dial.py:Dial"


def tune(algo, **options):
    return bench.tune(algo, **{"envs": "cartpole", "out": "out", "candidates": 4} | options)


def test_it_finds_better_settings_and_their_budget_reaches_the_report(dial, workers, tmp_path):
    summary = tune(dial, candidates=12, seeds=3, steps=1000, only="dial")
    assert summary.candidates[0].settings == {}
    assert workers.trained[0].settings["dial"] == 200
    assert 5 < summary.best.settings["dial"] < 20
    assert {seed for h in workers.trained for seed in h.seeds} == {500_000, 500_001, 500_002}
    assert read_folder(tmp_path / "out") == {}

    bench.run(summary.suite, out="out", report=False)
    (result,) = read_folder(tmp_path / "out").values()
    assert (result.settings["dial"], result.seeds[0]) == (summary.best.settings["dial"], 0)
    assert result.tuning == Tuning(candidates=12, seeds=3, tasks=["cartpole"], steps=36_000)
    (row,) = Said(result).rows("tuning")
    assert row["tuning"] == "tuned (12 candidates, 3 seeds each, on cartpole, 36k steps in all)"


def test_a_stopped_search_goes_on_as_if_it_had_not_stopped(dial, workers):
    whole, score = tune(dial, candidates=11, out="whole"), workers.score
    cohorts, workers.trained = len(workers.trained), []

    def interrupted(run_key):
        if len(workers.trained) == 5:
            raise KeyboardInterrupt
        return score(run_key)

    workers.score = interrupted
    with pytest.raises(KeyboardInterrupt):
        tune(dial, candidates=11)
    workers.score = score
    assert tune(dial, candidates=11).candidates == whole.candidates
    assert len(workers.trained) == cohorts


def test_it_survives_candidates_that_are_invalid_crash_or_diverge(dial, workers):
    def score(run_key):
        if run_key.settings["hidden"] == [8]:
            raise OverflowError("crashed")
        return 80 if run_key.settings["hidden"] == [4, 4] else math.nan

    workers.score = score
    summary = tune(dial, candidates=16)
    problems = " ".join(str(candidate.problem) for candidate in summary.candidates)
    assert "crashed" in problems and "too many clicks" in problems
    assert summary.candidates[0].score == 0
    assert summary.best.settings.keys() == {"dial", "clicks", "hidden", "lr"}
    assert summary.best.settings["hidden"] == (4, 4)


def test_with_no_score_it_fails_and_writes_nothing(dial, workers, tmp_path):
    workers.score = lambda run_key: 1 / 0
    assert main(["tune", dial, "--env", "cartpole", "--candidates", "2", "--out", "out"]) == 1
    assert not list(tmp_path.rglob("*.toml"))


def test_it_replaces_only_what_it_wrote(dial, workers):
    path = tune(dial).suite
    assert tune(dial, candidates=5).suite == path
    edited, workers.trained = path.read_text() + "# Mine.\n", []
    path.write_text(edited)
    with pytest.raises(bench.UsageError, match="--write"):
        tune(dial, candidates=9)
    assert (path.read_text(), workers.trained) == (edited, [])


def test_the_file_keeps_the_users_suite_and_moves_with_its_folder(dial, workers, tmp_path):
    (tmp_path / "mine.toml").write_text(
        f'algos = ["{dial}"]\n[env.short]\nsource = "cartpole"\nmax_episode_steps = 9\n'
        f'[env.short.settings."{dial}"]\ndial = 900\nnum_envs = 3\n'
    )
    summary = tune(f"{dial}[clicks=2]", suite="mine.toml", envs=(), settings={f"{dial}.lr": 0.25})
    assert summary.best.settings.keys() == {"dial", "hidden"}
    assert tomllib.loads(summary.suite.read_text())["algos"] == [f"../{dial}"]
    shutil.copytree("out", "moved/out")
    shutil.move("dial.py", "moved")
    (run, *_) = bench.run("moved" / summary.suite, out="again", report=False).runs
    expected = {"dial": summary.best.settings["dial"], "clicks": 2, "lr": 0.25, "num_envs": 3}
    assert run.result.settings.items() >= expected.items()
    assert run.result.protocol.max_episode_steps == 9
    assert "on short" in tuning_budget(run.result.tuning)


@pytest.mark.parametrize(
    ("space", "message"),
    [("Between(9, 1)", "low < high"), ("Between(0, 9)", "outside its"), ("OneOf()", "no val")],
)
def test_a_wrong_space_is_refused(dial, tmp_path, space, message):
    (tmp_path / "dial.py").write_text(DIAL.replace("Between(1, 9)", space))
    with pytest.raises(bench.UsageError, match=message):
        tune(dial)


def test_a_class_without_a_file_is_refused_before_the_search(dial):
    class Mine(Random):
        pass

    with pytest.raises(bench.UsageError, match="a file of its own"):
        tune(Mine)


def test_with_nothing_to_search_it_says_how_to_declare_a_space(dial):
    with pytest.raises(bench.UsageError, match="Annotated"):
        tune("random")
    with pytest.raises(bench.UsageError, match="Did you mean 'dial'"):
        tune(dial, only="dail")


@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac"])
def test_our_algorithms_spaces_hold_valid_settings(dial, workers, algo):
    workers.score = lambda run_key: 50
    summary = tune(algo, envs="pendulum" if algo == "sac" else "cartpole")
    assert [candidate.problem for candidate in summary.candidates] == [None] * 4
    assert len({run_key.settings["lr"] for run_key in workers.trained}) == 4


def test_a_file_that_cannot_be_written_is_refused_before_the_search(dial, workers, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(bench.UsageError, match="Give another --write"):
        bench.tune(dial, envs="cartpole", write=tmp_path / "file" / "tuned.toml")
    assert not workers.trained
