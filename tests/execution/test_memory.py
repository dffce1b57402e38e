import subprocess
import sys

import pytest

from tests.helpers import ROOT

SCRIPT = """
import sys, psutil
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.execution.run_job import build_trial
from bench.training.loop import prepare_process

(job,) = make_plan(Request(algos=[sys.argv[1]], envs=["cartpole"], steps="1M", seeds=2)).jobs
prepare_process()
trial = build_trial(job)
for _ in trial.run():
    if trial.steps % 100_000 == 0:
        print(psutil.Process().memory_info().rss)
"""


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_memory_stays_flat_over_ten_times_the_standard_length(algo):
    sizes = list(
        map(int, subprocess.check_output([sys.executable, "-c", SCRIPT, algo], cwd=ROOT).split())
    )
    print(algo, [round(size / 1e6, 1) for size in sizes])
    assert len(sizes) == 10
    assert max(sizes) < 1.03 * sizes[0]
