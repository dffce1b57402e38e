"""A sound checkpoint is never lost, and never resumed into a task that has changed."""

import errno
import threading
from contextlib import closing
from itertools import islice

import pytest
import torch

from bench.execution.messages import Assignment, Notice, Progress, Stopped
from bench.execution.run_job import train
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.training.checkpoint import Checkpoint, DamagedCheckpointError, UnreadCheckpointError
from tests.helpers import small_trial

READER = """
import os
from pathlib import Path
from algos.random import Random

class Reader(Random):
    def learn(self):
        Path(__file__).with_name("data.txt").read_text(), os.getenv("MODE")
"""


@pytest.fixture
def checkpoint(tmp_path):
    saved, trial = Checkpoint(tmp_path / "ppo.checkpoint", 60), small_trial("ppo")
    with closing(trial.run()) as steps:
        list(islice(steps, 5))
    saved.save(trial)
    return saved


@pytest.mark.parametrize(
    "place", ["zipfile.ZipFile.testzip", "torch.load", "algos.ppo.PPO.load_state_dict"]
)
@pytest.mark.parametrize(
    "error", [MemoryError(), OSError(errno.EIO, "I/O error"), torch.OutOfMemoryError("CUDA")]
)
def test_an_error_that_is_not_the_files_leaves_it_for_the_next_attempt(
    checkpoint, monkeypatch, place, error
):
    def fail(*_, **__):
        raise error

    with monkeypatch.context() as patch, pytest.raises(UnreadCheckpointError, match="is kept"):
        patch.setattr(place, fail)
        checkpoint.restore(small_trial("ppo"))
    checkpoint.restore(trial := small_trial("ppo"))
    assert trial.steps == 20


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.97, 0.999])
@pytest.mark.parametrize("is_cut", [True, False])
def test_a_damaged_file_is_set_aside(checkpoint, share, is_cut):
    data = checkpoint.path.read_bytes()
    start = int(share * len(data))
    checkpoint.path.write_bytes(
        data[:start] + (b"" if is_cut else b"\xff" * 999 + data[start + 999 :])
    )
    with pytest.raises(DamagedCheckpointError):
        checkpoint.restore(small_trial("ppo"))
    assert [path.suffix for path in checkpoint.path.parent.iterdir()] == [".damaged"]


@pytest.mark.parametrize(
    ("change", "notice", "notes"),
    [
        (None, "resumed from step 8", []),
        ("file", "data.txt has changed since its checkpoint, so it starts again", []),
        (
            "variable",
            "resumed from step 8",
            ["Resumed at step 8, after the environment variable MODE had changed."],
        ),
    ],
)
def test_a_checkpoint_knows_what_was_read_before_it(tmp_path, monkeypatch, change, notice, notes):
    (tmp_path / "reader.py").write_text(READER)
    (tmp_path / "data.txt").write_text("1")
    monkeypatch.setattr("bench.records.inputs.InputLog._was_modified", lambda *_: False)
    monkeypatch.setattr("bench.execution.run_job.prepare_process", lambda: None)
    request = Request(algos=[f"{tmp_path}/reader.py"], envs=["cartpole"], preset="smoke", steps=32)
    assignment, stop = (
        Assignment(make_plan(request).jobs[0], tmp_path / "saved", 60),
        threading.Event(),
    )
    stopped = train(
        assignment, lambda news: isinstance(news, Progress) and news.steps and stop.set(), stop
    )
    assert stopped == Stopped()
    if change == "file":
        (tmp_path / "data.txt").write_text("2")
    elif change == "variable":
        monkeypatch.setenv("MODE", "other")
    told = []
    assert train(assignment, told.append, threading.Event()).result.notes == notes
    (said,) = [news.text for news in told if isinstance(news, Notice)]
    assert said.endswith(notice)
