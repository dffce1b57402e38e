import pytest
from scipy import stats

import bench
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.stats.published import CLEANRL, METRIC, Published, difference, verdict
from bench.suites.reading import PUBLISHED
from tests.reporting.making import result, stored


def test_the_interval_is_welchs():
    ours, theirs = [3.0, 5.0, 4.0, 9.0, 6.0], [1.0, 2.0, 6.0]
    gap = difference(ours, Published(3.0, stats.tstd(theirs)))
    expected = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert (gap.low, gap.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        ([-200, -200], "matched"),
        ([-110, -111], "beaten"),
        ([-210, -211], "missed"),
        ([-190, -220], "matched"),
        ([0], "too few seeds"),
    ],
)
def test_verdicts(ours, expected):
    assert verdict(difference(ours, Published(-200, 0))) == expected


def test_the_report_shows_a_miss_as_a_miss_and_only_at_the_published_budget(tmp_path):
    def ours(algo, budget):
        metrics = {METRIC: [[None, 1.0, last] for last in (300.0, 310.0, 320.0)]}
        return result(
            algo, "cleanrl-cartpole", [500] * 3, budget, suites=["published"], metrics=metrics
        )

    page = bench.report(stored(tmp_path / "full", [ours("ppo", 500_000)]))
    _, row = (page.parent / "tables/published.csv").read_text().splitlines()
    assert row.startswith("cleanrl-cartpole,ppo,490.04,6.12,310") and row.endswith("missed")
    page = bench.report(stored(tmp_path / "short", [ours("ppo", 2000)]))
    assert not (page.parent / "tables/published.csv").exists()


def test_the_suite_has_every_figures_job_and_none_of_our_tuning():
    run_keys = [job.run_key for job in make_plan(Request(suite=PUBLISHED)).jobs]
    assert {(h.env, h.algo): h.protocol.steps for h in run_keys} == {
        pair: figure.steps for pair, figure in CLEANRL.items()
    }
    assert {h.settings["stickiness"] for h in run_keys if h.algo == "dqn"} == {0}
