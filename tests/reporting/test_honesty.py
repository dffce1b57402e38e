import math

import pytest

from bench.store.result import TRAINING_RETURN, Scale
from tests.reporting.making import HIGH, LOW, Said, failure, result


@pytest.mark.parametrize(
    ("ppo", "dqn", "lead"),
    [
        (HIGH, LOW, "ppo leads dqn by 0.76. Verdict: better."),
        (LOW, [0, 5, 15, 25, 90], "dqn leads ppo by 0.13. Verdict: undecided."),
        ([80, 90], [10, 20], "ppo leads dqn by 0.70. Verdict: undecided."),
        (HIGH, [10], "ppo leads dqn by 0.80. Verdict: undecided."),
        (LOW, LOW[::-1], "dqn and ppo tie."),
    ],
)
def test_the_report_opens_with_the_answer(ppo, dqn, lead):
    said = Said(result("ppo", "a", ppo), result("dqn", "a", dqn))
    assert said.lead.startswith(lead)


def test_the_last_evaluation_counts_and_not_the_best():
    assert Said(result("ppo", "a", [0], scores=[[0, 100, 30]])).means() == {"ppo": 0.3}


def test_few_seeds_get_a_warning_and_one_seed_no_interval():
    said = Said(result("ppo", "a", HIGH), result("dqn", "a", LOW[:3]), result("a2c", "a", [5]))
    assert "the confidence intervals of dqn are" in said.warnings
    assert "has just one of a2c." in said.warnings
    assert {row["algo"] for row in said.rows("aggregate") if math.isnan(row["low"])} == {"a2c"}


def test_variants_are_two_rows_and_tuned_settings_one():
    said = Said(
        *(
            result("ppo", env, HIGH, settings={"lr": lr})
            for env, lr in zip("abc", [1, 1, 2], strict=True)
        ),
        *(result("ppo[clip=0.1]", env, LOW) for env in "abc"),
    )
    assert said.means() == {"ppo": 0.9, "ppo[clip=0.1]": 0.14}
    assert [row["settings"] for row in said.rows("settings")] == ["lr=1", "lr=2"]


@pytest.mark.parametrize(("random", "mean"), [(-20, 40), (None, 50)])
def test_a_diverged_seed_counts_as_random_or_lowest(random, mean):
    scale = Scale(random=random, reference=100)
    said = Said(result("ppo", "a", [100, None], diverged={1: 500}, scale=scale))
    assert said.rows("scores")[0]["mean"] == pytest.approx(mean)
    assert "1 seed diverged: ppo on a" in said.warnings
    assert said.rows("trouble")[0]["cause"] == "NaN by step 500"


def test_failed_seeds_are_listed_and_leave_the_estimates():
    said = Said(result("ppo", "a", HIGH), failure("ppo", "a", [5, 6]), failure("dqn", "a", [0]))
    assert said.means() == {"ppo": 0.9}
    assert "3 seeds failed: ppo on a and dqn on a" in said.warnings
    assert [(row["seeds"], row["cause"]) for row in said.rows("trouble")] == [
        ("5 and 6", "ValueError: no"),
        ("0", "ValueError: no"),
    ]


def test_only_common_tasks_are_aggregated():
    said = Said(result("ppo", "a", LOW), result("ppo", "easy", HIGH), result("dqn", "a", LOW))
    assert said.means() == {"ppo": 0.14, "dqn": 0.14}
    assert "leaves out easy, for lack of scores from dqn" in said.warnings


def test_a_stray_algorithm_does_not_empty_the_ranking():
    grid = [result(algo, env, HIGH) for algo in ("ppo", "dqn") for env in "ab"]
    said = Said(*grid, result("sac", "c", LOW))
    assert said.means() == {"ppo": 0.9, "dqn": 0.9}
    assert "The ranking leaves out sac" in said.warnings
    assert said.rows("scores")[-1]["algo"] == "sac"


def test_each_suite_gets_its_own_ranking():
    said = Said(
        result("ppo", "a", HIGH, suites=["discrete"]),
        result("dqn", "a", LOW, suites=["discrete"]),
        result("ppo", "b", LOW),
        result("sac", "b", HIGH),
    )
    assert said.means("aggregate-discrete") == {"ppo": 0.9, "dqn": 0.14}
    assert said.means("aggregate-no_suite") == {"sac": 0.9, "ppo": 0.14}
    assert "improvement-no_suite" in said.tables
    assert [row["suite"] for row in said.rows("leaders")] == ["discrete", "Tasks in no suite"]


def test_a_task_without_a_reference_counts_only_in_the_probability_of_improvement():
    said = Said(
        *(result("ppo", "a", HIGH), result("ppo", "own", LOW, scale=Scale(random=0))),
        *(result("dqn", "a", LOW), result("dqn", "own", HIGH, scale=Scale(random=0))),
    )
    assert said.means() == {"ppo": 0.9, "dqn": 0.14}
    assert said.rows("improvement")[0]["estimate"] == pytest.approx(0.5)
    assert "leaves out own, for lack of a reference" in said.warnings


def test_measures_are_never_averaged():
    said = Said(result("ppo", "a", LOW), *(result("ppo", e, HIGH, measure="skill") for e in "bc"))
    assert said.means() == {"ppo": 0.14}
    assert "another measure (skill)" in said.warnings


@pytest.mark.parametrize(
    ("normalize", "means"),
    [("none", [82.5, 27.5]), ("minmax", [0.875, 0.09375]), ("reference", [0.875, 0.09375])],
)
def test_a_table_of_final_scores_is_ranked_in_full(normalize, means):
    finals = {"x": {"a": [8, 10], "b": [140, 172]}, "y": {"a": [2, 4], "b": [44, 60]}}
    results = [
        result(algo, env, [score], 0, seeds=[seed], steps=[0], scores=[[score]], imported="table")
        for algo, tasks in finals.items()
        for env, scores in tasks.items()
        for seed, score in enumerate(scores)
    ]
    said = Said(*results, normalize=normalize)
    assert said.means() == dict(zip("xy", means, strict=True))
    assert ("from its worst run to its best" in said.warnings) == (normalize == "reference")
    assert "curves-steps" not in said.figures


def test_other_tools_are_shown_and_not_ranked():
    said = Said(
        result("ppo", "a", LOW),
        result("ppo", "a", HIGH, budget=5000, imported="sb3"),
        result("dqn", "a", HIGH, budget=300, imported="cleanrl", measure=TRAINING_RETURN),
    )
    assert said.means() == {"ppo": 0.14}
    assert {row["algo"]: row["budget"] for row in said.rows("scores")} == {
        "ppo": 1000,
        "ppo, imported": 5000,
        "dqn, imported, training return": 300,
    }
    assert "passed-over" not in said.tables


def test_imported_budgets_are_not_pooled():
    said = Said(
        result("ppo", "a", HIGH, imported="table"),
        result("ppo", "a", [0], budget=100, seeds=[7], imported="table"),
        result("dqn", "a", LOW, budget=500, imported="table"),
    )
    assert said.means() == {"ppo": 90, "dqn": 14}
    assert "not ranked, for another measure or budget: ppo, 100 steps" in said.text
    assert "500 to 1k steps on a" in said.warnings


def test_seconds_of_different_hardware_never_meet():
    slow = {"hardware": {"cpu": "Slow"}}
    said = Said(result("ppo", "a", HIGH), result("dqn", "a", LOW[:4], provenance=slow))
    assert [(row["algo"], row["seconds"]) for row in said.rows("cost")] == [("ppo", 2)]
    assert [row["algo"] for row in said.rows("cost_2")] == ["dqn"]
    assert said.rows("phases") == [{"algo": "ppo", "tasks": 1, "acting": 1, "loss": 3}]
    for name, algo in (("curves-seconds", "ppo"), ("curves-seconds_2", "dqn")):
        assert [text.get_text() for text in said.figures[name].draw().legends[0].texts] == [algo]


def test_seeds_that_never_reach_the_threshold_stay_in_the_median():
    said = Said(result("ppo", "a", [200, 100, 10]), result("dqn", "a", [200, 10, 10]))
    found = [(row["reached"], row["steps"], row["seconds"]) for row in said.rows("threshold")]
    assert found == [(2, 1000, 2), (1, math.inf, math.inf)]
    assert [row["solved"] for row in said.rows("speed")] == [1, 0]
    assert said.rows("speed")[0]["auc"] == pytest.approx(3.1 / 3 / 2)


def test_a_quick_algorithm_stays_visible_beside_a_slow_one():
    for seconds, scale in (([0, 9, 18], "linear"), ([0, 500, 1000], "log")):
        said = Said(result("ppo", "a", HIGH), result("dqn", "a", LOW, seconds=seconds))
        assert said.figures["curves-seconds"].draw().axes[0].get_xscale() == scale


SHARING_A_TASK = [
    *(result(algo, env, HIGH, suites=["wide"]) for algo in ("a2c", "iqn", "npg") for env in "ab"),
    *(result("ppo", env, LOW, suites=["wide", "long"]) for env in "ab"),
    *(result("ppo", env, LOW, suites=["long"]) for env in "cd"),
    *(result("dqn", env, HIGH, suites=["long"]) for env in "bcd"),
    result("dqn", "a", LOW, suites=["long"]),
]


def test_suites_that_share_tasks_each_rank_their_own_algorithms_on_all_their_tasks():
    said = Said(*SHARING_A_TASK)
    assert said.means("aggregate-long") == {"dqn": 0.71, "ppo": 0.14}
    assert said.means("aggregate-wide").keys() == {"a2c", "iqn", "npg", "ppo"}
    assert Said(*SHARING_A_TASK, suites=["long"]).means() == {"dqn": 0.71, "ppo": 0.14}
    assert Said(*SHARING_A_TASK, suites=["wide"], algos=["dqn"]).means() == {"dqn": 0.52}


def test_a_chosen_suite_does_not_bring_the_others_that_share_its_tasks():
    said = Said(*SHARING_A_TASK, suites=["long"])
    assert "aggregate" in said.tables and "aggregate-wide" not in said.tables


def test_suites_with_different_algorithms_open_with_their_leaders():
    said = Said(*SHARING_A_TASK, result("sac", "e", HIGH, suites=["other"]))
    rows = {row["suite"]: (row["algos"], row["tasks"], row["lead"]) for row in said.rows("leaders")}
    assert rows["long"][:2] == (2, 4) and rows["long"][2].startswith("dqn leads ppo")
    assert rows["wide"] == (4, 2, "a2c, iqn and npg tie.")
    assert "aggregate" not in said.tables and not said.warnings


def test_a_hindsight_agent_is_shown_on_its_task_and_narrows_no_ranking():
    hindsight = result("dqn-her", "a", HIGH, settings={"hindsight_goals": 4})
    others = [result(algo, env, LOW) for algo in ("ppo", "dqn") for env in "ab"]
    said = Said(hindsight, *others)
    assert said.means().keys() == {"ppo", "dqn"} and "dqn-her" in said.text
    assert "dqn-her" in Said(hindsight, others[0]).means()
