import pytest

from bench.errors import UsageError
from tests.reporting.making import HIGH, LOW, Said, failure, result


def passed_over(said):
    return [tuple(row.values()) for row in said.rows("passed-over")]


def test_the_newest_revision_counts():
    said = Said(result("ppo", "a", HIGH, code="old"), result("ppo", "a", LOW, code="new", day=1))
    assert said.means() == {"ppo": 0.14}
    assert passed_over(said) == [("a", "ppo", "older revision", 1000, 5)]


def test_a_seed_stored_twice_counts_once():
    said = Said(result("ppo", "a", LOW), result("ppo", "a", LOW))
    assert said.rows("scores")[0]["seeds"] == 5
    assert "passed-over" not in said.tables


def test_the_largest_budget_counts_unless_another_is_asked_for():
    smoke = result("dqn", "a", LOW, budget=100, day=1)
    results = result("ppo", "a", HIGH), result("ppo", "a", LOW, budget=100, day=1), smoke
    said = Said(*results)
    assert said.means() == {"ppo": 0.9}
    assert "only under another budget or protocol: dqn on a" in said.text
    assert passed_over(said)[1] == ("a", "ppo", "other budget", 100, 5)
    for asked in ({"steps": [100]}, {"protocols": [smoke.protocol.id]}):
        assert Said(*results, **asked).means() == {"ppo": 0.14, "dqn": 0.14}


def test_of_equal_budgets_the_last_used_counts():
    said = Said(result("ppo", "a", HIGH), result("ppo", "a", LOW, episodes=3, day=1))
    assert said.means() == {"ppo": 0.14}
    assert passed_over(said)[0][2] == "other evaluation or task version"


def test_a_budget_that_only_failed_hides_no_scores():
    said = Said(failure("ppo", "a", [0, 1]), result("ppo", "a", LOW, budget=100))
    assert said.means() == {"ppo": 0.14}
    assert passed_over(said) == [("a", "ppo", "other budget", 1000, 2)]


def test_a_smoke_run_among_long_ones_is_announced():
    long = result("ppo", "a", HIGH, budget=100_000)
    assert "2k steps on b; 100k steps on a" in Said(long, result("ppo", "b", LOW, 2000)).warnings
    assert not Said(long, result("ppo", "b", LOW, 50_000, episodes=100)).warnings


GRID = [
    result(algo, env, finals, suites=[suite])
    for algo, finals in (("ppo[clip=0.1,lr=0.001]", HIGH), ("Mine", LOW))
    for env, suite in (("a", "first"), ("b", "first"), ("c", "second"))
]


@pytest.mark.parametrize(
    ("options", "cells"),
    [
        ({"suites": ["first"]}, 4),
        ({"suites": ["suites/second.toml"]}, 2),
        ({"envs": ["a", "c"], "algos": ["agent.py:Mine"]}, 2),
        ({"algos": ["ppo[lr=1e-3, clip=0.1]"]}, 3),
    ],
)
def test_filters_take_names_as_a_run_does(options, cells):
    assert len(Said(*GRID, **options).rows("scores")) == cells


def test_labels_and_order_change_no_number():
    said = Said(*GRID, labels={"Mine": "Ours", "c": "Maze"}, order=["Ours", "c"])
    assert list(said.means()) == ["Ours", "ppo[clip=0.1,lr=0.001]"]
    assert said.rows("scores")[0]["env"] == "Maze"
    assert said.lead.startswith("ppo[clip=0.1,lr=0.001] leads Ours")
    numbers = [
        sorted(row[1:] for row in s.tables["aggregate"].records) for s in (said, Said(*GRID))
    ]
    assert numbers[0] == numbers[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algos": ["mien"]}, "Did you mean 'Mine'"),
        ({"suites": ["frist"]}, "Did you mean 'first'"),
        ({"suites": ["first"], "envs": ["c"]}, "no result matches"),
        ({"steps": [5]}, "There are: 1k"),
        ({"labels": {"nobody": "x"}}, "in --label"),
        ({"labels": {"a": "b"}}, "two tasks the name 'b'"),
        ({"labels": {"Mine": " "}}, "is empty"),
        ({"order": ["nobody"]}, "in --order"),
        ({"normalize": "min-max"}, "Did you mean 'minmax'"),
        ({"width": 600}, "inches"),
        ({"threshold": float("nan")}, "finite"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(UsageError, match=message):
        Said(*GRID, **options)
