import pytest

from bench.store.baselines import baselines_for
from tests.reporting.making import HIGH, LOW, Said, result, stored


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    rows = [result(algo, env, LOW) for algo in ("dqn", "ppo", "sac") for env in "ab"]
    monkeypatch.setattr("bench.store.baselines.FOLDERS", [stored(tmp_path, rows)])


def said(*own, **options):
    return Said(*own, *baselines_for(own)[0], **options)


def test_your_own_algorithm_is_ranked_with_them_but_its_time_with_nobodys():
    report = said(result("mine", "a", HIGH), result("ppo", "a", HIGH))
    assert report.means() == {"mine": 0.9, "ppo": 0.9, "dqn (shipped)": 0.14, "sac (shipped)": 0.14}
    assert {row["algo"] for row in report.rows("cost")} == {"mine", "ppo"}
    assert {row["env"] for row in report.rows("final")} == {"a"}


@pytest.mark.parametrize(
    "own",
    [
        [result("mine", "a", HIGH, budget=999)],
        [result("mine", "a", HIGH, episodes=3)],
        [result("ppo", "a", HIGH), result("dqn", "a", HIGH)],
    ],
)
def test_another_protocol_or_a_run_of_the_baselines_gets_none(own):
    assert baselines_for(own) == ([], [])


def test_a_baseline_that_you_trained_on_some_tasks_is_never_pooled_with_the_shipped_one():
    own = [result("mine", "a", HIGH), result("mine", "b", HIGH), result("ppo", "a", HIGH)]
    rows = said(*own, algos=["ppo"]).rows("final")
    found = {(row["algo"], row["env"]): round(row["mean"]) for row in rows}
    assert found == {("ppo", "a"): 90, ("ppo (shipped)", "a"): 14, ("ppo (shipped)", "b"): 14}


def test_a_variant_comes_only_when_it_is_named(tmp_path):
    stored(tmp_path, [result("ppo[clip=0.1]", "a", LOW)])
    own = [result("mine", "a", HIGH)]
    assert "ppo[clip=0.1]" not in str(said(*own).means())
    rows, _ = baselines_for(own, ["ppo[clip=0.1]"])
    assert "ppo[clip=0.1] (shipped)" in {row.algo for row in rows}


def test_a_row_that_was_shipped_for_some_of_the_tasks_does_not_shrink_the_ranking(tmp_path):
    stored(tmp_path, [result("bc", "a", HIGH)])
    report = said(result("mine", "a", HIGH), result("mine", "b", LOW))
    assert {row["tasks"] for row in report.rows("aggregate")} == {2}
    assert "bc (shipped)" not in report.means()
    assert "bc (shipped)" in said(result("mine", "a", HIGH)).means()


def test_a_built_in_task_gets_its_suites_rows_and_others_by_name(tmp_path):
    stored(tmp_path, [result(algo, "lava", LOW) for algo in ("ppo", "iqn", "trpo")])

    def added(named=(), **fields):
        rows, _ = baselines_for([result("mine", "lava", HIGH, **fields)], named)
        return {row.algo.removesuffix(" (shipped)") for row in rows}

    assert added() == {"ppo", "iqn"}
    assert added(suites=["gridworld"]) == {"ppo"}
    assert added(["trpo"]) == {"ppo", "iqn", "trpo"}


def test_each_of_two_suites_gets_the_rows_that_were_shipped_for_it(tmp_path):
    stored(tmp_path, [result("td3", "b", LOW)])
    report = said(*(result("mine", env, HIGH, suites=[env * 2]) for env in "ab"))
    assert "td3 (shipped)" in report.means("aggregate-bb")
    assert len(report.means("aggregate-aa")) == 4
