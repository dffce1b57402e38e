"""A workload in Cohort's own training loop."""

import time
from statistics import median

from bench.execution.run_job import build_trial, prepare_process
from bench.planning.plan import Request, make_plan
from benchmarks.workloads import Measurement, Workload


def measure(workload: Workload, seeds: int) -> Measurement:
    request = Request(
        algos=[workload.algo], envs=[workload.env], seeds=seeds, cohort_size=seeds,
        steps=workload.steps, settings={workload.algo: workload.settings}, device="cpu",
    )  # fmt: skip
    (job,) = make_plan(request).jobs
    prepare_process()
    trial = build_trial(job)
    trial.grid = [workload.steps]  # No evaluation falls within the timed steps.
    for _ in trial.run():
        if trial.steps <= workload.warm_up:
            started = time.perf_counter()
        ended = time.perf_counter()
    pace = seeds * (workload.steps - workload.warm_up) / (ended - started)
    return Measurement(pace, median(trial.scores[-1]))
