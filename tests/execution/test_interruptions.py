"""However a run is cut, the same command ends with the bits of an unbroken one."""

import random
import signal
import time
from contextlib import suppress

import psutil
import pytest
import torch

import bench
from bench.store.folder import policy_path, read_folder
from tests.helpers import same_bits

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")


def command(out, steps=6000, every=0.05, jobs=1):
    algos = [
        "--algo=ppo[recurrence=gru,memory_size=8]",
        "--algo=dqn[prioritized=true,train_every=4]",
    ]
    terms = ["--env=cartpole", "--preset=smoke", f"--steps={steps}", f"--jobs={jobs}"]
    return (
        "-m",
        "bench",
        "run",
        *algos,
        *terms,
        f"--checkpoint-every={every}",
        "--no-report",
        "--out",
        out,
    )


def bits(folder):
    """Scores, metrics and final weights."""
    return {
        result.algo: (result.scores, result.metrics, torch.load(policy_path(path))["state"])
        for path, result in read_folder(folder).items()
    }


def leftovers(folder):
    files = (path.name for path in folder.rglob("*") if path.is_file())
    return [name for name in files if not name.endswith((".json", ".policy.pt"))]


def checkpoints(folder):
    return list(folder.rglob("*.checkpoint"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    algos = ["ppo[recurrence=gru,memory_size=8]", "dqn[prioritized=true,train_every=4]"]
    bench.run(algos=algos, envs="cartpole", preset="smoke", steps=6000, out=folder, report=False)
    return bits(folder)


@pytest.mark.drill
def test_a_run_that_is_stopped_killed_and_damaged_ends_with_the_same_bits(
    start, tmp_path, unbroken
):
    out = tmp_path / "out"

    # Only the signal can have made this checkpoint.
    run = start(*command(out, every=1000), "--tensorboard")
    run.until(lambda: list(out.rglob("events.*")))
    assert [entry.state for entry in bench.status(out)] == ["running"]
    assert bench.clean(out) == []
    run.process.send_signal(signal.SIGTERM)
    assert run.wait() == 130
    assert "Traceback" not in run.output
    assert [entry.state for entry in bench.status(out)] == ["interrupted"]
    (checkpoint,) = checkpoints(out)

    saved = checkpoint.read_bytes()
    run = start(*command(out))
    run.until(lambda: "resumed from step" in run.output and checkpoint.read_bytes() != saved)
    run.kill()
    assert run.seen and not run.orphans()

    run = start(*command(out))
    run.until(lambda: set(checkpoints(out)) - {checkpoint})
    for worker in run.children():
        worker.kill()
    assert run.wait() == 1
    assert "its worker died (signal 9)" in run.output

    (checkpoint,) = checkpoints(out)
    data = bytearray(checkpoint.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 300] = bytes(range(150)) * 2
    checkpoint.write_bytes(data)
    run = start(*command(out))
    assert run.wait() == 0
    assert "its checkpoint is damaged" in run.output
    assert same_bits(bits(out), unbroken)
    assert [name for name in leftovers(out) if "tfevents" not in name] == [
        f"{checkpoint.name}.damaged"
    ]


@pytest.mark.drill
def test_two_runs_on_one_folder_share_the_work(start, tmp_path, unbroken):
    runs = [start(*command(tmp_path / "out"), "--tensorboard") for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert same_bits(bits(tmp_path / "out"), unbroken)
    # Each says how long a cohort took, and would not agree if both had trained it.
    for result in read_folder(tmp_path / "out").values():
        took = f"in {sum(result.phases.values()):.1f} s"
        lines = [line for run in runs for line in run.output.splitlines() if str(result) in line]
        assert lines and all(took in line for line in lines)


@pytest.mark.slow
def test_thirty_kills_at_random_moments_change_no_bit(start, tmp_path):
    steps, rng, out = 50_000, random.Random(0), tmp_path / "out"
    reference = start(*command(tmp_path / "unbroken", steps, every=1000, jobs=2))
    assert reference.process.wait() == 0
    resumes = 0
    for kill in range(30):
        run = start(*command(out, steps, jobs=2))
        run.until(run.children)
        if kill == 0:
            run.until(lambda: checkpoints(out))
        elif kill % 5:  # Most kills land in training, and the rest while the run starts.
            run.until(lambda run=run: "resumed" in run.output)
        time.sleep(rng.uniform(0, 1.5))
        assert run.process.poll() is None
        if rng.random() < 0.3:
            with suppress(psutil.NoSuchProcess):
                rng.choice(run.children()).kill()
            time.sleep(rng.uniform(0, 0.3))
        run.kill()
        assert not run.orphans()
        resumes += "resumed" in run.output
    assert start(*command(out, steps, jobs=2)).process.wait() == 0
    assert resumes >= 20
    assert same_bits(bits(out), bits(tmp_path / "unbroken"))
    assert leftovers(out) == []
