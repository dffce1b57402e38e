"""Looking at a run before it ends: `--stop-at`, `status`, the callback and the log."""

import pytest

import bench
from bench.execution.forecast import Forecast
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.store.folder import read_folder
from tests.helpers import stored_scores

SMALL = {"envs": "cartpole", "preset": "smoke", "steps": 4000, "jobs": 1, "report": False}
LOUD = """
import os
from algos.random import Random

class Loud(Random):
    steps = 0

    def observe(self, step):
        self.steps += 1
        if self.steps == 200:
            print("from Python")
            os.write(1, b"from a simulator\\n")
            raise ArithmeticError("it broke")
"""


@pytest.mark.drill
def test_a_run_that_is_stopped_early_goes_on_to_the_bits_of_an_unbroken_one(tmp_path, capsys):
    out, seen = tmp_path / "out", []
    early = bench.run(algos="ppo", out=out, stop_at="2.5k", callback=seen.append, **SMALL)
    assert (early.runs, early.failed, read_folder(out)) == ([], False, {})
    assert [curves.steps for curves in early.unfinished] == [[0, 2000, 2496]]
    assert 15 < early.unfinished[0].scale.random < 30
    assert "Unfinished, and so not ranked" in capsys.readouterr().out
    (entry,) = bench.status(out)
    assert "unfinished" in str(entry) and "at 2,496 of 4k" in str(entry)
    assert [(e.seed, e.step) for e in seen] == [(s, at) for at in (0, 2000, 2496) for s in (0, 1)]

    tables = bench.report(out, out=tmp_path / "report").parent / "tables"
    assert "cartpole,ppo,2,2496,4000," in (tables / "unfinished.csv").read_text()
    assert "ppo" not in (tables / "aggregate.csv").read_text()

    seen.clear()
    bench.run(algos="ppo", out=out, callback=seen.append, **SMALL)
    assert "resumed from step 2,496" in capsys.readouterr().err
    bench.run(algos="ppo", out=tmp_path / "whole", **SMALL)
    assert stored_scores(out) == stored_scores(tmp_path / "whole")
    finals = {e.seed: e.metrics["score"] for e in seen if e.is_last}
    assert finals == {seed: curve[-1] for (*_, seed), curve in stored_scores(out).items()}
    assert {path.suffix for path in out.rglob("*.*")} == {".json", ".pt"}


def test_the_time_left_is_that_until_the_stop(workers):
    (job,) = make_plan(Request(algos=["ppo"], envs=["cartpole"], steps="1M")).jobs
    whole, early, late = (Forecast([job], [], at) for at in (None, 200_000, 2_000_000))
    early.advance(job, 0.05)
    assert early.seconds_left(job) == pytest.approx(0.15 * whole.seconds_left(job))
    assert late.seconds_left(job) == whole.seconds_left(job) > 0


def test_a_raised_budget_says_why_it_starts_again(workers, tmp_path, capsys):
    for steps in (4000, 8000):
        assert "--stop-at" not in capsys.readouterr().err
        bench.run(algos="ppo", out=tmp_path / "out", **SMALL | {"steps": steps})
    said = capsys.readouterr().err
    assert "ppo on cartpole again from step 0" in said and "--stop-at" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stop_at": "soon"}, "--stop-at must be"),
        ({"stop_at": 100, "debug": True}, "--debug keeps none"),
        ({"stop_at": 100, "algos": "sb3-ppo"}, "owns its loop"),
        ({"callback": "wandb"}, "file.py:name"),
    ],
)
def test_what_cannot_work_is_refused(workers, tmp_path, options, message):
    if "algos" in options:
        pytest.importorskip("stable_baselines3")
    with pytest.raises(bench.UsageError, match=message):
        bench.run(**{"algos": "ppo", "out": tmp_path} | SMALL | options)


@pytest.mark.drill
def test_what_is_printed_reaches_a_log_that_the_error_names(tmp_path, capsys, caplog):
    (tmp_path / "loud.py").write_text(LOUD)
    out = tmp_path / "out"
    assert bench.run(algos=f"{tmp_path}/loud.py", out=out, callback=lambda _: 1 / 0, **SMALL).failed
    (log,) = out.rglob("*.log")
    text, said = log.read_text(), capsys.readouterr().err
    assert text.startswith("from Python\nfrom a simulator\n") and "Traceback" in text
    assert "from a simulator" in said and f"See {log}" in said
    assert f"See {log}" in str(*bench.status(out))
    assert caplog.text.count("the callback raised") == 1


@pytest.mark.drill
def test_compare_tells_its_callback_of_every_round(tmp_path):
    seen = []
    options = SMALL | {"steps": 400, "cohort_size": 2, "max_seeds": 4, "callback": seen.append}
    bench.compare("a2c", "random", shipped=False, out=tmp_path, **options)
    finals = [((e.algo, e.env, e.seed), e.metrics["score"]) for e in seen if e.is_last]
    assert len(finals) == 8
    assert dict(finals) == {key: curve[-1] for key, curve in stored_scores(tmp_path).items()}
