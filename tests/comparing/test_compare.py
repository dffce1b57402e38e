import json
import math

import numpy as np
import pytest

import bench
from algos.random import Random
from bench.cli.app import main
from bench.store.folder import read_folder, write_result
from bench.store.result import Scale

CHATTY_COPY = """
from algos.random import Random

print("loaded")


class Copy(Random):
    pass
"""


@pytest.fixture
def compare(tmp_path):
    def compare(algo="ppo", against="a2c", **options):
        usual = {"envs": "cartpole", "out": tmp_path / "out", "report": False}
        return bench.compare(algo, against, **usual | options)

    return compare


def scoring(**means):
    return lambda run_key: means[run_key.algo.partition("[")[0]]


def ship(workers, folder, seeds, **changes):
    """Results of a2c from another machine."""
    workers.cpu = "Theirs"
    bench.run(algos="a2c", envs="cartpole", seeds=seeds, out=folder, report=False, quiet=True)
    for path, result in read_folder(folder).items():
        write_result(path, result.model_copy(update=changes))
    workers.cpu, workers.trained = "Ours", []


@pytest.mark.parametrize(("ours", "verdict"), [(90, "better"), (10, "worse")])
def test_a_clear_case_takes_one_round_and_is_then_stored(workers, compare, ours, verdict):
    workers.score, workers.noise = scoring(ppo=ours, a2c=50), 0.5
    first = compare()
    (finding,) = first.baselines
    assert (first.verdict, finding.rounds, finding.seeds) == (verdict, 1, 5)
    assert finding.low < (ours - 50) / 100 < finding.high
    assert finding.cost_ratio == pytest.approx(3)
    assert compare() == first
    assert workers.seeds_of("ppo") == workers.seeds_of("a2c") == [0, 1, 2, 3, 4]


def test_a_tie_on_one_task_is_undecided_until_the_seeds_that_it_names(workers, compare, capsys):
    workers.noise = 0.5
    (finding,) = compare().baselines
    assert (finding.verdict, finding.seeds, finding.seeds_needed) == ("undecided", 20, 60)
    assert finding.low < -0.1 and "--max-seeds 60" in capsys.readouterr().out
    (finding,) = compare(max_seeds=60, seeds=30).baselines
    assert (finding.verdict, finding.seeds, finding.seeds_needed) == ("equivalent", 60, None)


def test_a_failure_on_one_seed_in_ten_is_not_equivalent_to_none(workers, compare):
    workers.noise = 0.01
    workers.score = lambda key: 100 * ((np.array(key.seeds) % 10 != 9) | (key.algo == "a2c"))
    (finding,) = compare().baselines
    assert (finding.verdict, round(finding.effect, 2)) == ("undecided", -0.1)


def test_the_area_tells_apart_two_that_end_at_the_ceiling(workers, compare, capsys, tmp_path):
    workers.score, workers.noise = lambda run_key: 99, 0.5
    (finding,) = compare(max_seeds=5).baselines
    assert finding.tasks[0].at_ceiling
    assert {"ceiling", "auc", "frontier"} <= set(capsys.readouterr().out.split())
    for path, result in read_folder(tmp_path / "out").items():
        halfway, end = 90 if result.algo == "ppo" else 10, result.steps[-1]
        curves = [[0, halfway, final] for _, final in result.scores]
        changes = {"steps": [0, end // 2, end], "seconds": [0, 1, 2], "scores": curves}
        write_result(path, result.model_copy(update=changes))
    assert compare(max_seeds=5).verdict == "undecided"
    comparison = compare(metric="auc")
    (finding,) = comparison.baselines
    assert (comparison.metric, finding.verdict, finding.rounds) == ("auc", "better", 1)
    assert (finding.effect, finding.tasks[0].score) == pytest.approx((0.4, 69.75), rel=0.01)
    assert "ceiling" not in " ".join(finding.notes)


@pytest.mark.parametrize(("ours", "theirs"), [(50, 50), (250, 150)])
def test_there_is_no_ceiling_below_the_reference_or_between_unequal_scores(
    workers, compare, ours, theirs
):
    workers.score = scoring(ppo=ours, a2c=theirs)
    assert not compare(max_seeds=5).baselines[0].tasks[0].at_ceiling


def test_rounds_are_whole_cohorts_up_to_the_limit(workers, compare):
    workers.noise = 40
    comparison = compare(seeds=3, max_seeds=12)
    assert (comparison.verdict, comparison.baselines[0].rounds) == ("undecided", 3)
    assert workers.seeds_of("ppo") == list(range(12))


def test_each_baseline_stops_by_itself_and_the_weakest_verdict_stands(workers, compare):
    workers.score = lambda run_key: -500 if run_key.algo == "random" else 50
    workers.noise = 40
    comparison = compare(against=["random", "a2c"], envs=["cartpole", "acrobot"], max_seeds=10)
    assert [finding.verdict for finding in comparison.baselines] == ["better", "undecided"]
    assert comparison.verdict == "undecided"
    assert (max(workers.seeds_of("random")), max(workers.seeds_of("a2c"))) == (4, 9)


def test_only_tasks_that_both_can_run_are_trained(workers, compare):
    (finding,) = compare(against="dqn", envs=["cartpole", "pendulum"]).baselines
    assert [task.env for task in finding.tasks] == ["cartpole"]
    assert {run_key.env for run_key in workers.trained} == {"cartpole"}


def test_a_class_meets_a_baseline_that_trains_its_seeds_alone(workers, compare):
    class Mine(Random):
        pass

    pytest.importorskip("stable_baselines3")
    workers.score = lambda run_key: 90 if run_key.algo == "Mine" else 10
    assert compare(Mine, "sb3-ppo").verdict == "better"
    assert sorted(workers.seeds_of("sb3-ppo")) == workers.seeds_of("Mine") == [0, 1, 2, 3, 4]


def test_a_diverged_seed_scores_as_random(workers, compare):
    workers.scale, workers.noise = Scale(random=20, reference=120), 0
    workers.score = scoring(ppo=np.array([70, 70, 70, 70, math.nan]), a2c=70)
    (finding,) = compare(max_seeds=5).baselines
    assert (finding.effect, finding.tasks[0].score) == pytest.approx((-0.1, 60))
    assert "1 seed of ppo diverged" in " ".join(finding.notes)


def test_without_a_reference_the_scores_range_is_the_unit(workers, compare):
    workers.scale, workers.noise = Scale(random=-1000), 0
    workers.score = scoring(ppo=-200, a2c=-600)
    (finding,) = compare().baselines
    assert (finding.verdict, finding.effect) == ("better", 0.5)
    assert "Without a reference on cartpole" in " ".join(finding.notes)


def test_a_failed_cohort_gives_no_verdict(workers, tmp_path, capsys):
    workers.score = lambda run_key: 1 / (run_key.algo != "a2c")
    command = f"compare ppo --against a2c --env cartpole --no-report --json --out {tmp_path}"
    assert main(command.split()) == 1
    answer = json.loads(capsys.readouterr().out)
    assert answer["verdict"] is None
    assert answer["failures"] == ["a2c on cartpole, seeds 0-4: division by zero"]


def test_it_tells_of_settings_tuning_and_revisions(workers, compare, tmp_path, capsys):
    suite = tmp_path / "tuned.toml"
    suite.write_text('envs = ["cartpole"]\n[tuning.ppo]\ncandidates = 30\nsteps = "9M"')
    assert compare(settings={"ppo.lr": 0.5}).revisions == 1
    comparison = compare(suite=suite, settings={"ppo.lr": 0.25, "a2c.lr": 0.125})
    differences = {d.setting: d for d in comparison.baselines[0].differences}
    assert (differences["lr"].value, differences["lr"].baseline_value) == (0.25, 0.125)
    assert differences["clip"].baseline_value is None
    assert "gamma" not in differences
    assert comparison.revisions == 2
    assert "ppo is tuned (30 candidates, 9M steps in all), and a2c is" in comparison.warnings[0]
    said = capsys.readouterr().out
    assert all(text in said for text in ("0.125", "clip=0.2", "Unequal tuning", "--fresh"))
    suite.write_text(suite.read_text() + '\n[tuning.a2c]\nsteps = "8M"')
    assert compare(suite=suite).warnings == []


def test_built_in_tuned_settings_count_as_tuning(workers, compare):
    (warning,) = compare("ppo", ["random", "reinforce"], envs="breakout", max_seeds=5).warnings
    assert "ppo is tuned (budget unrecorded), and reinforce is not tuned" in warning


@pytest.mark.parametrize(("ours", "reports"), [(90, [5]), (50, [5, 20])])
def test_a_first_round_that_leaves_more_to_train_is_reported_at_once(
    workers, compare, monkeypatch, capsys, tmp_path, ours, reports
):
    def report(*_, **__):
        seeds_at_report.append(len(workers.seeds_of("ppo")))
        return tmp_path / "index.html"

    monkeypatch.setattr("bench.reporting.build.report", report)
    workers.score, workers.noise, seeds_at_report = scoring(ppo=ours, reinforce=50), 0.5, []
    compare("ppo", "reinforce", envs="breakout", report=True)
    assert seeds_at_report == reports
    assert ("reinforce is not tuned" in capsys.readouterr().err) == (len(reports) == 2)
    compare("ppo", "reinforce", envs="breakout", report=True)
    assert seeds_at_report == [*reports, reports[-1]]


def test_fresh_seeds_are_new_for_each_revision_and_cannot_be_drawn_again(workers, compare):
    workers.score = scoring(ppo=90, a2c=10)
    runs = [compare(fresh=True, settings={"ppo.lr": lr}) for lr in (0.1, 0.2, 0.1)]
    assert [run.first_seed for run in runs] == [1_000_000, 1_010_000, 1_000_000]
    assert [run.revisions for run in runs] == [1, 1, 1]
    assert workers.seeds_of("ppo") == [start + i for start in (10**6, 1_010_000) for i in range(5)]


@pytest.mark.parametrize("cpu", ["Ours", "Theirs"])
def test_shipped_results_stand_in_and_a_short_run_gives_the_cost(
    workers, compare, shipped, cpu, capsys
):
    workers.score = scoring(ppo=90, a2c=10)
    ship(workers, shipped, seeds=5, code="frozen")
    workers.cpu = cpu
    (finding,) = compare().baselines
    assert (finding.verdict, finding.tasks[0].shipped, finding.cost_ratio) == ("better", True, 3)
    assert finding.cost_is_estimate and "3.00× (estimate)" in capsys.readouterr().out
    assert workers.seeds_of("a2c") == []
    assert compare().baselines == [finding]
    assert [run_key.algo for run_key in workers.timed] == ["a2c"]


def test_both_are_timed_if_neither_was_trained_here(workers, compare):
    workers.score, workers.cpu = scoring(ppo=90, a2c=10, random=-50), "First"
    compare("a2c", "random")
    workers.cpu = "Second"
    compare("ppo", "random", max_seeds=5)
    workers.cpu, workers.timed = "Third", []
    (finding,) = compare().baselines
    assert (finding.cost_ratio, finding.cost_is_estimate) == (3, True)
    assert {run_key.algo for run_key in workers.timed} == {"a2c", "ppo"}


def test_a_short_run_that_fails_costs_only_the_ratio(workers, compare, shipped):
    workers.score = scoring(ppo=90, a2c=10)
    ship(workers, shipped, seeds=5)
    workers._estimate_seconds = lambda run_key: RuntimeError("its worker died")
    (finding,) = compare().baselines
    assert (finding.verdict, finding.cost_ratio) == ("better", None)
    assert "No cost on cartpole, since a short run failed: its worker died" in finding.notes


@pytest.mark.parametrize(("change", "revisions"), [(0, 1), (1, 2)])
def test_other_code_that_gave_the_same_runs_is_no_second_revision(
    workers, compare, tmp_path, change, revisions
):
    workers.score = scoring(ppo=90, a2c=10)
    compare()
    for result in read_folder(tmp_path / "out").values():
        scores = [[start, final + change] for start, final in result.scores]
        older = result.model_copy(update={"code": "before an upgrade", "scores": scores})
        write_result(tmp_path / "out" / older.path, older)
    assert compare().revisions == revisions


@pytest.mark.parametrize(("settings", "revisions"), [({}, 1), ({"ppo.lr": 0.5}, 2)])
def test_a_change_of_the_task_alone_is_no_second_revision(workers, compare, settings, revisions):
    workers.score = scoring(ppo=90, a2c=10)
    compare()
    workers.reward = workers.loss = lambda run_key: 7
    workers.score = scoring(ppo=80, a2c=10)
    assert compare(settings=settings).revisions == revisions


@pytest.mark.parametrize(
    "options", [{"settings": {"a2c.lr": 0.1}}, {"steps": 999}, {"shipped": False}, {"fresh": True}]
)
def test_shipped_results_stand_in_for_nothing_else(workers, compare, shipped, options):
    workers.score = scoring(ppo=90, a2c=10)
    ship(workers, shipped, seeds=5)
    assert not compare(**options).baselines[0].tasks[0].shipped
    assert len(workers.seeds_of("a2c")) == 5


@pytest.mark.parametrize(("changes", "first_local"), [({"code": "frozen"}, 0), ({}, 5)])
def test_when_shipped_seeds_run_out_only_one_revision_counts(
    workers, compare, shipped, changes, first_local
):
    workers.noise = 40
    ship(workers, shipped, seeds=5, **changes)
    (finding,) = compare(max_seeds=10).baselines
    assert workers.seeds_of("a2c") == list(range(first_local, 10))
    assert finding.cost_ratio == pytest.approx(3)
    assert ("the test began again" in " ".join(finding.notes)) == bool(changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--against a2c --margin -1", "--margin"),
        ("--against a2c --metric best", "unknown --metric"),
        ("--against a2c --seeds 10 --max-seeds 5", "less than one round"),
        ("--against a2c --max-seeds 5000", "at most 50"),
        ("--against a2c --sweep ppo.lr=0.1,0.2", "only baselines can be swept"),
        ("--against a2c --shard 1/2", "every shard"),
        ("--against pop", "unknown algorithm"),
        ("", "--against"),
    ],
)
def test_wrong_usage_trains_nothing(workers, tmp_path, capsys, options, message):
    assert main(f"compare ppo --env cartpole --out {tmp_path} {options}".split()) == 2
    assert message in capsys.readouterr().err
    assert not workers.trained


def test_a_dry_run_trains_nothing(workers, compare, capsys):
    assert compare(dry_run=True).verdict is None
    assert "Cohorts to train: 2" in capsys.readouterr().out
    assert not workers.trained


def test_a_real_copy_is_equivalent_and_stdout_holds_only_json(tmp_path, capfd):
    (tmp_path / "chatty.py").write_text(CHATTY_COPY)
    options = f"--env cartpole --preset smoke --steps 64 --jobs 1 --no-report --out {tmp_path}"
    assert main(f"compare {tmp_path}/chatty.py --against random --json {options}".split()) == 0
    out, err = capfd.readouterr()
    (finding,) = json.loads(out)["baselines"]
    assert (json.loads(out)["verdict"], finding["rounds"], finding["high"]) == ("equivalent", 1, 0)
    assert "loaded" in err
