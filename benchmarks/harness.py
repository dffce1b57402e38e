"""What the harness costs: start-up, a second worker, ten times the size, and the phase timers.

python -m benchmarks.harness
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from unittest.mock import Mock

import psutil
import torch

from algos.parts.clock import Clock, timed
from bench.execution.run_job import build_trial
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.training.loop import prepare_process
from benchmarks.workloads import WORKLOADS

ROUNDS = 3
PPO = ["--algo", "ppo", "--env", "cartpole"]
STAMPING_PPO = """
from pathlib import Path

from algos.ppo import PPO

class Stamping(PPO):
    def observe(self, step):
        if not (stamp := Path(__file__).with_suffix(".stepped")).exists():
            stamp.touch()
"""


def run(*options: str) -> tuple[float, float]:
    """The seconds of a whole `run` into an empty folder, and the peak megabytes of a worker."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "bench", "run", "--no-report", "--out", out, *options]
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max([peak, *(child.memory_info().rss for child in process.children())])
            time.sleep(0.1)
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed")
        return time.perf_counter() - started, peak / 1e6


def start_up() -> None:
    """From the command to the first training step, which comes after the evaluation at step 0."""

    def once() -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "stamp.py").write_text(STAMPING_PPO)
            launched = time.time()
            run("--algo", f"{folder}/stamp.py:Stamping", "--env", "cartpole", "--steps", "400")
            return Path(folder, "stamp.stepped").stat().st_mtime - launched

    _, *warm = (once() for _ in range(ROUNDS + 1))
    print(f"The first step is taken after {median(warm):.1f} s")


def workers() -> None:
    one, two = (run(*PPO, "--seeds", "40", "--steps", "100k", "--jobs", jobs)[0] for jobs in "12")
    print(f"Eight cohorts: {one:.0f} s with one worker, {two:.0f} s with two ({one / two:.2f}×)")


def scaling() -> None:
    def at(seeds: int, steps: int) -> tuple[float, float]:
        size = "--seeds", str(seeds), "--cohort-size", str(seeds), "--steps", str(steps)
        return run(*PPO, *size, "--jobs", "1")

    base = at(5, 20_000)
    for name, (seconds, memory) in (("seeds", at(50, 20_000)), ("steps", at(5, 200_000))):
        print(
            f"10× the {name}: {seconds / base[0]:.1f}× the time, {memory / base[1]:.2f}× the memory"
        )


def per_call(function: Callable[[], object], calls: int = 100_000) -> float:
    started = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - started) / calls


def timers() -> None:
    """Counts a run's switches of phase, and prices each as half a call of a `timed` function."""
    with Clock(torch.device("cpu")).running():
        price = per_call(timed("loss")(lambda: None)) / 2
    prepare_process()
    for name in ("W1", "W2"):
        work = WORKLOADS[name]
        settings = {work.algo: work.settings}
        request = Request(
            algos=[work.algo], envs=[work.env], seeds=1, steps=8192, settings=settings
        )
        (job,) = make_plan(request).jobs
        counted = build_trial(job)
        counted.clock.switch = switch = Mock(wraps=counted.clock.switch)
        counted.finish()
        share = price * switch.call_count / build_trial(job).finish().clock.training_seconds
        print(f"The timers are {share:.1%} of {name} with one seed, where they weigh most")


if __name__ == "__main__":
    for benchmark in (start_up, timers, scaling, workers):
        benchmark()
