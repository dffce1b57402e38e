"""The `time` command, its checks and its file."""

import errno
import json

import pytest
import torch

from algos.core import categorical, gaussian
from bench.cli.app import main
from bench.store.folder import read_folder
from bench.store.timings import read_timings
from bench.timing import measuring, running
from bench.timing.case import Case
from bench.timing.checking import fault
from bench.timing.running import select
from tests.algos.core.helpers import randn, rng


@pytest.fixture
def time(tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "REPEAT_SECONDS", 1e-5)
    return lambda *words: main(["time", "--size", "small", "--out", str(tmp_path), *words])


def test_a_run_is_printed_and_stored(time, tmp_path, capsys):
    state = torch.get_rng_state()
    assert time("--device", "cpu", "--case", "gaussian.sample", "--case", "n_step") == 0
    (record,) = read_timings([tmp_path, tmp_path])
    sampler, replay = record.cases
    assert (sampler.group, sampler.size, sampler.stock) == (
        "gaussian",
        "small",
        "torch.distributions",
    )
    assert sampler.forward_backward and sampler.stock_forward and sampler.stock_forward_backward
    assert (replay.group, replay.forward_backward, replay.stock_forward) == ("replay", None, None)
    assert record.hardware["cpu"] and record.versions["torch"]
    assert "replay.n_step" in capsys.readouterr().out
    assert read_folder(tmp_path) == {}
    assert torch.equal(state, torch.get_rng_state())


def test_a_run_replaces_its_like_and_no_other(time, tmp_path):
    for case in ("gae", "vtrace", "gae"):
        time("--device", "cpu", "--case", case)
    assert [record.cases[0].name for record in read_timings([tmp_path])] == ["vtrace", "gae"]


def test_a_damaged_file_is_named_and_skipped(time, tmp_path, caplog):
    time("--case", "gae")
    (tmp_path / "timings/timings-broken.json").write_text("{")
    (tmp_path / "timings-of-my-own.json").write_text(json.dumps([1]))
    caplog.clear()
    assert len(read_timings([tmp_path])) == 1
    assert ["timings-broken.json" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(("seconds", "warned"), [(10, False), (3, True)])
def test_a_busy_machine_is_pointed_out(time, monkeypatch, caplog, seconds, warned):
    monkeypatch.setattr(running, "perf_counter", iter([0, 10]).__next__)
    monkeypatch.setattr(running, "process_time", iter([0, seconds]).__next__)
    time("--case", "gae")
    assert ("30% of a core" in caplog.text) == warned


def test_a_wrong_function_is_not_timed(time, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(gaussian, "HALF_LOG_2PI", 0.9)
    assert time("--device", "cpu", "--case", "gaussian.log_prob", "--case", "gae") == 1
    assert "gaussian.log_prob (cpu, small) was not timed" in capsys.readouterr().err
    assert [case.name for case in read_timings([tmp_path])[0].cases] == ["gae"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--device", "cuda"], "--device cuda cannot be used"),
        (["--device", "auto"], "Choose from: cpu, cuda"),
        (["--size", "larg"], "Did you mean 'large'?"),
        (["--case", "vtrac"], "Did you mean 'vtrace'?"),
        (["--out", __file__], "it is a file"),
    ],
)
def test_wrong_usage_is_refused_in_a_line(time, words, message, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert time(*words) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)


def test_a_read_only_folder_is_refused_before_any_timing(time, capsys, monkeypatch):
    def refuse(**_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # Modes do not bind root.
    assert time("--case", "gae") == 2
    printed = capsys.readouterr()
    assert "Permission denied" in printed.err and not printed.out


def test_cases_are_chosen_by_group_function_or_pattern():
    assert len(select(["torch"])) == 21
    assert select(["kl"]) == ["categorical.kl", "gaussian.kl", "vae.kl"]
    assert select(["vae.*kl"]) == ["vae.kl", "vae.residual_kl"]


def wrong_slope(x):
    return 2 * x - x.detach()


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda x: Case(torch.exp, x).beside("stock", x.exp), None),
        (lambda x: Case(torch.log, x), "not finite"),
        (lambda x: Case(torch.exp, x).such_that(lambda y: y < 1), "not valid"),
        (lambda x: Case(lambda x: x + 1e7 - 1e7, x), "values differ from float64"),
        (lambda x: Case(torch.exp, x).beside("stock", x.expm1), "values differ from stock"),
        (lambda x: Case(torch.exp, x).beside("stock", x[None].exp), "values differ from stock"),
        (lambda x: Case(wrong_slope, x).beside("stock", x.clone), "gradients differ from stock"),
        (
            lambda x: Case(categorical.sample, x.detach(), rng()).beside(
                "stock", lambda: categorical.sample(0 * x, rng(1))
            ),
            "draws unlike stock",
        ),
    ],
)
def test_each_check_can_fail(make, problem):
    inputs = randn(500, 4) + torch.arange(4)
    case, reference = (make(x.requires_grad_()) for x in (inputs.float(), inputs))
    found = fault(case, reference)
    assert found is None if problem is None else problem in found


def test_a_measurement_warms_up_and_gives_the_median_and_spread(monkeypatch):
    seconds = iter([9.0, 9.0, 1, 2, 3, 4, 5, 6, 700])
    monkeypatch.setattr(measuring, "timeit", lambda batch, number: next(seconds))
    (duration,) = measuring.measure([None], "cpu")
    assert (duration.median, duration.spread) == (4, 3)


def test_the_clock_stops_only_when_the_card_has_finished(monkeypatch):
    events = []
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: events.append("wait"))
    monkeypatch.setattr(
        measuring, "timeit", lambda batch, number: batch() or events.append("stop") or 1
    )
    measuring.measure([lambda: events.append("call")], "cuda")
    assert events == ["wait", "call", "wait", "stop"] * (2 + measuring.REPEATS)
