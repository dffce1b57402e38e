import bench
from bench.store.folder import read_folder
from bench.store.result import Details
from tests.helpers import small_trial
from tests.reporting.making import HIGH, LOW, Said, result, stored


def with_figures(algo, *seeds, **fields):
    details = [Details(figures=figures, visits=[[row, 0]]) for row, figures in enumerate(seeds)]
    return result(algo, "a", LOW[: len(seeds)], details=details, tiles=["SG"], **fields)


def test_success_is_shown_by_case_over_the_seeds_that_met_it():
    report = Said(with_figures("x", {"won/plank": 1, "won/rope": 0.5}, {"won/plank": 0.5}))
    found = [(row["case"], row["seeds"], row["mean"]) for row in report.rows("won")]
    assert found == [("plank", 2, 75), ("rope", 1, 50)]
    assert "lost" not in report.tables and "illegal" not in report.text


def test_a_game_shows_its_losses_and_names_who_moved_illegally():
    clean, dirty = ({"lost/first": 0.1, "illegal_moves": count} for count in (0, 2))
    report = Said(with_figures("fair", clean), with_figures("foul", clean, dirty))
    assert [row["mean"] for row in report.rows("lost")] == [10, 10]
    assert "by foul." in report.warnings


def test_coverage_counts_the_states_that_steps_led_to_the_goal_included():
    trial = small_trial("bc", "deepsea", budget=4 * 20).finish()
    assert trial.figures() == {"states_visited": [10] * 3, "coverage": [10 / 65] * 3}
    assert [trial.visits.by_cell(0)[depth][depth] for depth in range(11)] == [0] + [8] * 10


def test_a_seeds_details_survive_an_export(tmp_path):
    original = with_figures("x", {"coverage": 0.25}, {"coverage": 0.75})
    bench.export(stored(tmp_path / "before", [original]), csv=tmp_path / "table.csv")
    bench.import_results(tmp_path / "table.csv", out=tmp_path / "after")
    results = read_folder(tmp_path / "after").values()
    assert [each.details for each in results] == [[details] for details in original.details]
    assert Said(*results).rows("coverage") == Said(original).rows("coverage")


def test_a_variant_is_set_against_its_algorithm_seed_by_seed():
    noisy = [high + (-1) ** seed for seed, high in enumerate(HIGH)]
    rows = {
        "x": HIGH,
        "x[a=1]": HIGH,
        "x[a=2]": [h + 1 for h in HIGH],
        "x[a=3]": noisy,
        "y[a=1]": LOW,
    }
    report = Said(*(result(algo, "a", finals) for algo, finals in rows.items()))
    assert {row["algo"]: row["effect"] for row in report.rows("variants")} == {
        "x[a=1]": "the same on every seed",
        "x[a=2]": "higher",
        "x[a=3]": "unclear",
    }
