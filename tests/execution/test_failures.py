"""Trials that crash or hang, disks that fill, and what `status` and `clean` make of it."""

import errno
import json
import math
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import bench
from bench import machine
from bench.cli.app import main
from bench.execution.local_pool import LocalPool
from bench.execution.messages import Progress
from bench.execution.tensorboard import TensorBoardStream
from bench.planning.job import parse_shard, shard_of
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.store import cache
from bench.store.files import atomic_writer
from bench.store.folder import policy_path, read_folder, write_result
from bench.store.result import Protocol, Result
from bench.store.workspace import Workspace

TROUBLE = """
import os, time
from pathlib import Path
from algos.random import Random

class Hangs(Random):
    def learn(self):
        while Path(__file__).with_name("broken").exists():
            time.sleep(0.1)

class Exits(Random):
    def learn(self):
        if Path(__file__).with_name("broken").exists():
            os._exit(3)

class Talks(Random):
    def learn(self):
        print("nothing that an agent prints can disturb its worker")
"""


def stored(folder, seeds=(0,), code="new", age=0, steps=10, algo="ppo", error=None):
    protocol = Protocol(task={}, steps=steps, evaluations=1, eval_episodes=1, max_episode_steps=1)
    result = Result(
        algo=algo, env="toy", seeds=list(seeds), protocol=protocol, code=code, error=error,
        steps=[steps], scores=[[1.0]] * len(seeds), created=datetime.now(UTC) - timedelta(days=age),
    )  # fmt: skip
    write_result(folder / result.path, result)
    policy_path(folder / result.path).write_bytes(b"weights")
    return folder / result.path


@pytest.mark.drill
def test_a_hang_and_a_death_are_recorded_and_tried_again(tmp_path):
    (tmp_path / "trouble.py").write_text(TROUBLE)
    (tmp_path / "broken").touch()
    algos = [f"{tmp_path}/trouble.py:{name}" for name in ("Hangs", "Exits", "Talks")]
    request = {"algos": algos, "envs": "cartpole", "preset": "smoke", "steps": 16, "report": False}
    first = bench.run(**request, time_limit=8, out=tmp_path / "out")
    assert first.failed
    assert {run.result.algo: run.result.error for run in first.runs} == {
        "trouble.py:Hangs": "it passed the time limit of 8 seconds",
        "trouble.py:Exits": "its worker died (status 3)",
        "trouble.py:Talks": None,
    }
    (tmp_path / "broken").unlink()
    second = bench.run(**request, jobs=1, out=tmp_path / "out")
    assert (second.trained, second.failed) == (2, False)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_writer(tmp_path / "file") as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_result_that_a_full_disk_refuses_is_put_by_elsewhere(tmp_path, monkeypatch):
    (result,) = read_folder(stored(tmp_path / "made").parent).values()

    def write(path, data, write=cache.write_atomically):
        if path.is_relative_to(tmp_path / "full"):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(cache, "write_atomically", write)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(OSError, match="No space left on device") as raised:
        cache.ResultCache(tmp_path / "full").add(result, b"weights")
    spare = Path(re.search(r"is in (\S+):", str(raised.value))[1])
    assert list(read_folder(spare).values()) == [result]


def test_a_folder_that_cannot_be_written_is_refused_before_training(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["run", "--env=cartpole", "--out", str(tmp_path / "file" / "out")]) == 2
    assert "Give another --out" in capsys.readouterr().err


def test_a_damaged_result_is_named_and_a_newer_one_refused(tmp_path, caplog):
    good, bad = stored(tmp_path, [0]), stored(tmp_path, [1])
    bad.write_text(bad.read_text()[:50])
    assert list(read_folder(tmp_path)) == [good]
    assert bad.name in caplog.text
    bad.write_text(json.dumps({"format": 99}))
    with pytest.raises(bench.UsageError, match="Upgrade Cohort"):
        read_folder(tmp_path)


def test_clean_shows_first_and_removes_only_what_no_longer_counts(tmp_path, capsys):
    kept = [stored(tmp_path, [0, 1, 2]), stored(tmp_path, [0], code="old", steps=5, age=9)]
    doomed = [
        stored(tmp_path, [0, 1], age=1),
        stored(tmp_path, [0, 1, 2], code="old", age=2),
        stored(tmp_path, [3], error="it crashed"),
    ]
    states = {entry.path: entry.state for entry in bench.status(tmp_path)}
    expected = ["done", "done", "superseded", "superseded", "failed"]
    assert [states[path] for path in kept + doomed] == expected

    assert main(["clean", str(tmp_path), "--dry-run"]) == 0
    assert "it crashed" in capsys.readouterr().out
    assert len(read_folder(tmp_path)) == 5
    assert main(["clean", str(tmp_path), "--yes"]) == 0
    assert set(tmp_path.rglob("*.*")) == {*kept, *map(policy_path, kept)}
    assert main(["status", str(tmp_path)]) == 0
    assert "2 done, 0 running, 0 interrupted, 0 failed, 0 superseded" in capsys.readouterr().out


def test_clean_spares_the_last_good_scores_and_a_live_run(tmp_path):
    good, broken = stored(tmp_path, code="old", age=1), stored(tmp_path, error="a bad edit")
    retried = stored(tmp_path, algo="dqn", error="it crashed")
    live = Workspace(retried)
    assert live.claim()
    live.begin(read_folder(tmp_path)[retried])
    assert [entry.path for entry in bench.clean(tmp_path)] == [broken]
    assert good.exists() and retried.exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--algo dqn --steps 1e10 --set dqn.buffer_size=1e10", "buffer_size"),
        ("--algo ppo --set ppo.hidden=[1000000,1000000]", "of memory"),
        ("--algo ppo --steps 1e15", "Lower --steps"),
        ("--jobs 100000", "--jobs can be at most"),
        ("--shard 3/2", "--shard takes I/N"),
        ("--time-limit 0", "--time-limit must be"),
    ],
)
def test_what_cannot_fit_is_refused_with_what_to_change(arguments, words, tmp_path, capsys):
    line = ["run", "--dry-run", "--env=cartpole", f"--out={tmp_path}", *arguments.split()]
    assert main(line) == 2
    assert words in capsys.readouterr().err


def test_a_dry_run_estimates_and_writes_nothing(tmp_path, capsys):
    assert main(["run", "--dry-run", "--env=lava", "--algo=dqn", f"--out={tmp_path / 'out'}"]) == 0
    printed = capsys.readouterr().out
    assert "dqn on lava, seeds 0-4" in printed
    assert all(f"Estimated {need}: " in printed for need in ("time", "memory", "disk"))
    assert not (tmp_path / "out").exists()


def test_workers_follow_the_containers_allowance(tmp_path, monkeypatch):
    (tmp_path / "batch/job").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/batch/job\n")
    (tmp_path / "batch/job/cpu.max").write_text("max 100000\n")
    (tmp_path / "batch/cpu.max").write_text("150000 100000\n")
    (tmp_path / "batch/job/memory.max").write_text("700000000\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert (machine.usable_cores(), machine.total_memory()) == (1, 700_000_000)

    first, second = make_plan(Request(algos=["ppo"], envs=["lava"], seeds=10)).jobs
    monkeypatch.setattr(LocalPool, "running", [first])
    assert not LocalPool(8).has_room_for(second)
    (tmp_path / "batch/job/memory.max").write_text("max\n")
    assert LocalPool(8).has_room_for(second)


@pytest.mark.parametrize("numbers", [range(3), range(1, 4)])
def test_shards_cover_the_plan_once_and_evenly(numbers):
    jobs = make_plan(Request(suite="discrete")).jobs
    shards = [shard_of(jobs, *parse_shard(f"{number}/3")) for number in numbers]
    assert sorted(id(job) for shard in shards for job in shard) == sorted(map(id, jobs))
    loads = [sum(job.needs.seconds for job in shard) for shard in shards]
    assert max(loads) < 1.2 * min(loads)


def test_streamed_curves_hold_each_evaluation_once_even_after_a_resume(tmp_path):
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    (job,) = make_plan(Request(algos=["ppo"], envs=["lava"], seeds=2)).jobs
    curves = {0: {"score": [1.0, 2.0]}, 50: {"score": [3.0, 4.0], "loss": [5.0, math.nan]}}
    TensorBoardStream(tmp_path)(job, Progress(0, {0: curves[0]}))
    resumed = TensorBoardStream(tmp_path)
    for progress in (Progress(20, {0: curves[0]}), Progress(30), Progress(50, curves)):
        resumed(job, progress)
    _, second_seed = sorted(tmp_path.glob("tensorboard/lava/ppo/*"))
    events = accumulator.EventAccumulator(str(second_seed)).Reload()
    assert events.Tags()["scalars"] == ["score"]
    assert [(event.step, event.value) for event in events.Scalars("score")] == [(0, 2), (50, 4)]
