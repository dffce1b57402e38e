"""Which stored and shipped results `run`, `compare` and `report` use, given the records."""

import json

import pytest

import bench
from bench.cli.app import main
from bench.store.baselines import baselines_for
from bench.store.folder import read_folder, write_result
from bench.store.result import Scale
from tests.helpers import stored_scores
from tests.reporting.making import Said

TASKS = ["cartpole", "acrobot"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(workers, out):
    workers.noise = 0

    def run(algos="ppo", **options):
        return bench.run(algos=algos, **{"envs": "cartpole", "out": out, "report": False} | options)

    return run


@pytest.fixture
def compare(workers, out):
    def compare(**options):
        usual = {"envs": "cartpole", "out": out, "report": False, "max_seeds": 5}
        return bench.compare("random", "a2c", **usual | options)

    return compare


def rewrite(folder, change):
    for path, result in read_folder(folder).items():
        path.unlink()
        changed = result.model_copy(update=change(result))
        write_result(folder / changed.path, changed)


def ship(run, workers, shipped, change=lambda result: {}):
    run("a2c", envs=TASKS, out=shipped)
    rewrite(shipped, lambda result: {"code": "since moved and renamed"} | change(result))
    workers.trained.clear()


def finals(folder):
    return {key: curve[-1] for key, curve in stored_scores(folder).items()}


def report_of(folder):
    return Said(*read_folder(folder).values())


def test_seeds_of_a_task_that_changed_are_set_aside_until_it_changes_back(
    run, workers, out, capsys
):
    run(["ppo", "dqn"])
    workers.reward, workers.score = lambda _: 100, lambda _: 90
    assert run(seeds=10).trained == 2
    assert "Training ppo on cartpole again, since the task behaves" in capsys.readouterr().err
    assert finals(out) == {("ppo", "cartpole", seed): 90 for seed in range(10)}
    assert "only before their task changed: dqn on cartpole" in report_of(out).text
    workers.reward = lambda _: 1.0
    assert run("dqn").trained == 0
    assert set(finals(out).values()) == {50} and len(finals(out)) == 10


@pytest.mark.parametrize(("factor", "trained"), [(1 + 1e-7, 0), (1.01, 1)])
@pytest.mark.parametrize("part", ["reward", "loss"])
def test_records_are_compared_within_a_tolerance(run, workers, part, factor, trained):
    run(envs="CartPole-v1", algos="examples/cohort_agent.py")
    setattr(workers, part, lambda _: factor)
    assert run(envs="CartPole-v1", algos="examples/cohort_agent.py").trained == trained


def test_folders_from_two_machines_pool_only_if_their_records_agree(run, workers, tmp_path):
    for name, first_seed, loss in (("a", 0, 5), ("b", 5, 1.0), ("c", 10, 1 + 1e-6)):
        workers.loss = lambda _, loss=loss: loss
        run(first_seed=first_seed, out=tmp_path / "all" / name)
    assert [seed for _, _, seed in finals(tmp_path / "all")] == list(range(5, 15))


def test_a_new_reference_reaches_results_that_are_reused(run, workers, out):
    run(envs="CartPole-v1")
    workers.scale = Scale(random=0, reference=200)
    assert run(envs="CartPole-v1").trained == 0
    assert report_of(out).means() == {"ppo": 0.25}


@pytest.mark.parametrize(("random", "shown"), [(0, {"ppo", "dqn"}), (7, {"ppo"})])
def test_runs_without_a_record_are_shown_but_never_pooled(run, workers, out, capsys, random, shown):
    run(["ppo", "dqn"], seeds=10)
    rewrite(out, lambda _: dict.fromkeys(["task_record", "algo_record", "algo_code"]))
    assert set(report_of(out).means()) == {"ppo", "dqn"}
    assert "earlier release" not in report_of(out).text
    workers.score, workers.scale = lambda _: 90, Scale(random=random, reference=100)
    assert run().trained == 1
    assert "from an earlier release, and has no record" in capsys.readouterr().err
    assert [final for key, final in finals(out).items() if key[0] == "ppo"] == [90] * 5
    assert set(report_of(out).means()) == shown
    assert ("have no record" in report_of(out).warnings) == ("dqn" in shown)


def without_gamma(result):
    return {"settings": {key: value for key, value in result.settings.items() if key != "gamma"}}


@pytest.mark.parametrize("change", [lambda result: {}, without_gamma])
def test_other_code_or_a_later_hyperparameter_outdates_no_row(
    run, compare, workers, shipped, out, change
):
    ship(run, workers, shipped, change)
    assert compare().baselines[0].tasks[0].shipped
    assert workers.seeds_of("a2c") == []
    rows, outdated = baselines_for(list(read_folder(out).values()))
    assert ([row.algo for row in rows], outdated) == (["a2c (shipped)"], [])


def test_a_later_hyperparameter_outdates_a_row_once_it_leaves_its_default(
    run, compare, workers, shipped
):
    ship(run, workers, shipped, without_gamma)
    (finding,) = compare(settings={"a2c.gamma": 0.5}).baselines
    assert not finding.tasks[0].shipped
    assert "its hyperparameters differ in gamma" in " ".join(finding.notes)


@pytest.mark.drill
@pytest.mark.parametrize(
    ("part", "words"), [("reward", "the task behaves"), ("loss", "the algorithm behaves")]
)
def test_compare_and_report_both_drop_a_row_that_no_longer_holds(
    run, compare, workers, shipped, out, capsys, part, words
):
    ship(run, workers, shipped)
    assert run("random").trained == 1
    assert "a2c (shipped)" in bench.report(out).read_text()
    setattr(workers, part, lambda run_key: 2 if part == "reward" or run_key.algo == "a2c" else 1)
    run("random")
    assert f"a2c on cartpole no longer hold, since {words}" in capsys.readouterr().err
    page = bench.report(out).read_text()
    assert "a2c (shipped)" not in page and f"no longer hold, since {words}" in page
    (finding,) = compare().baselines
    assert not finding.tasks[0].shipped and words in " ".join(finding.notes)
    assert workers.seeds_of("a2c") == [0, 1, 2, 3, 4]


def test_a_verdict_over_two_revisions_of_its_baseline_says_so_first(
    run, compare, workers, shipped, capsys
):
    ship(run, workers, shipped)
    assert compare(envs=TASKS).mixed_revisions == []
    workers.loss = lambda run_key: 2 if (run_key.algo, run_key.env) == ("a2c", "acrobot") else 1
    capsys.readouterr()
    compare(envs=TASKS)
    assert capsys.readouterr().out.split("\n")[1].startswith("warning: This verdict spans two")


def test_the_shipped_folder_trains_only_rows_that_no_longer_hold(run, workers, shipped):
    ship(run, workers, shipped)
    workers.loss = lambda run_key: 2 if run_key.env == "acrobot" else 1
    assert len(run("a2c", envs=TASKS, out=shipped).runs) == 10
    assert [run_key.env for run_key in workers.trained] == ["acrobot"]


@pytest.mark.parametrize("change", ["its code", "eval_greedy"])
def test_a_ranking_over_two_revisions_says_so_at_its_top(run, out, tmp_path, change):
    mine = tmp_path / "mine.py"
    mine.write_text("from algos.random import Random\nclass Mine(Random):\n    name = 'mine'\n")
    run([str(mine), "ppo"], envs=TASKS)
    assert "two revisions" not in report_of(out).text
    settings = {"mine.eval_greedy": False} if change == "eval_greedy" else {}
    if change == "its code":
        mine.write_text(mine.read_text() + "    edited = True\n")
    run(str(mine), envs="acrobot", settings=settings)
    assert (
        report_of(out)
        .texts[1]
        .text.startswith(
            f"This ranking spans two revisions of mine, which differ in {change}: an older one on "
            "cartpole, and a newer one on acrobot"
        )
    )
    run(str(mine), envs=TASKS, settings=settings)
    assert "two revisions" not in report_of(out).text


def test_first_seed_keeps_off_the_reported_seeds(run, workers, shipped, out, capsys):
    ship(run, workers, shipped)
    assert [each.seed for each in run(first_seed=1000, seeds=3).runs] == [1000, 1001, 1002]
    workers.noise = 40
    line = f"compare dqn --against a2c --env cartpole --first-seed 2000 --max-seeds 10 --out {out}"
    capsys.readouterr()
    assert main([*line.split(), "--no-report", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["first_seed"], answer["baselines"][0]["rounds"]) == (2000, 2)
    assert workers.seeds_of("a2c") == workers.seeds_of("dqn") == list(range(2000, 2010))


@pytest.mark.parametrize(
    "line",
    [
        "run --first-seed -1",
        "run --first-seed 500000",
        "compare a2c --against ppo --fresh --first-seed 9",
    ],
)
def test_a_first_seed_that_cannot_be_used_is_refused(workers, out, capsys, line):
    assert main([*line.split(), f"--out={out}"]) == 2
    assert "--first-seed" in capsys.readouterr().err
