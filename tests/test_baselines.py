"""What is committed under `results/baselines` and `reports/baselines`."""

from collections import Counter, defaultdict

import pandas as pd
import pytest

import bench
from bench.execution.session import Session
from bench.machine import hardware
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.store.baselines import why_outdated
from bench.store.folder import read_folder
from bench.store.selection import current_runs
from bench.suites.layers import Layers
from bench.suites.reading import PUBLISHED
from benchmarks.tune_baselines import SUITES, score_of, winners
from tests.helpers import ROOT

RESULTS, REPORT = ROOT / "results/baselines", ROOT / "reports/baselines"


def test_every_result_is_current_and_from_committed_code():
    results = read_folder(RESULTS).values()
    assert len(current_runs(results)) == sum(len(result.seeds) for result in results) > 0
    for result in results:
        assert result.error is None and not result.provenance["commit"].endswith("dirty")


def test_both_folders_are_small():
    for files in (RESULTS.rglob("*.json"), REPORT.rglob("*.*")):
        assert 0 < sum(path.stat().st_size for path in files) < 15e6


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_suite_holds_the_winners_of_its_shipped_searches_and_names_the_leader(suite):
    best, protocol = winners(suite), suite.tuning_protocol
    assert suite.settings == {algo: winner.settings for algo, winner in best.items()}
    assert suite.baseline == max(best, key=lambda algo: score_of(best[algo]), default=None)
    assert not any(table.settings for table in suite.env.values())
    steps = sum(Layers.of(env, suite, "standard").count("steps") for env in protocol.tasks)
    spent = protocol.model_dump() | {"steps": protocol.candidates * protocol.seeds * steps}
    assert {algo: t.model_dump() for algo, t in suite.tuning.items()} == dict.fromkeys(best, spent)


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_the_leaderboard_has_every_row_and_seed_with_its_tuned_setting_from_one_commit(suite):
    results = [result for result in read_folder(RESULTS).values() if suite.name in result.suites]
    seeds = defaultdict(list)
    for result in results:
        seeds[result.algo, result.env] += result.seeds
        assert suite.settings.get(result.algo, {}).items() <= result.settings.items()
    never_trained_by_compare = {"ppo", "rainbow", suite.baseline}
    assert {row: sorted(shipped) for row, shipped in seeds.items()} == {
        (key.algo, key.env): list(range(20 if key.algo in never_trained_by_compare else 10))
        for key in (job.run_key for job in make_plan(Request(suite.name, seeds=1)).jobs)
    }
    assert len({result.provenance["commit"] for result in results}) == 1


@pytest.mark.slow
def test_the_committed_tables_are_what_the_committed_results_give(tmp_path):
    bench.report(RESULTS, out=tmp_path, brief=True)
    assert len((tmp_path / "README.md").read_text("utf-8").splitlines()) <= 150
    fresh, committed = (sorted(folder.glob("tables/*.csv")) for folder in (tmp_path, REPORT))
    assert [path.name for path in fresh] == [path.name for path in committed]
    for ours, theirs in zip(fresh, committed, strict=True):
        # Sums may round otherwise on another processor.
        pd.testing.assert_frame_equal(*map(pd.read_csv, (ours, theirs)), rtol=1e-5, obj=ours.name)


@pytest.mark.slow
def test_every_shipped_row_still_holds(tmp_path):
    rows = {(row.algo, row.task_key): row for row in read_folder(RESULTS).values()}
    tasks = defaultdict(dict)
    for row in rows.values():
        suite = PUBLISHED if row.suites == ["published"] else next(iter(row.suites))
        tasks[suite].setdefault(row.env, []).append(row.algo)
    outdated, checked = {}, set()
    with Session(Request(out=tmp_path)) as session:
        for suite, envs in tasks.items():
            plans = [
                make_plan(Request(suite, algos, [env], seeds=1)) for env, algos in envs.items()
            ]
            for job in session.with_records([job for plan in plans for job in plan.jobs]):
                checked.add(key := (job.run_key.algo, job.run_key.task_key))
                if reason := why_outdated(rows[key], job.run_key, job.defaults):
                    outdated[key] = reason
    assert checked == set(rows)
    # Another processor's rounding can flip a ReLU in a short run. A change shows on most tasks.
    assert len(outdated) <= 0.02 * len(rows), outdated
    missed, ran = (Counter(algo for algo, _ in keys) for keys in (outdated, rows))
    assert all(count <= max(1, ran[algo] / 3) for algo, count in missed.items()), outdated
    for key, reason in outdated.items():
        row = rows[key]
        assert "algorithm behaves" in reason and row.provenance["hardware"] != hardware(), row
    for row in sorted((rows[key] for key in outdated), key=lambda row: row.seconds[-1])[:2]:
        assert bench.reproduce(RESULTS, algos=[row.algo], envs=[row.env], quiet=True).agrees, row
