"""A workload in Cohort's own training loop."""

import time
from statistics import median

from bench.execution.run_job import build_trial
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.training.loop import Trial, prepare_process
from benchmarks.workloads import Measurement, Workload


def measure(workload: Workload, seeds: int) -> Measurement:
    trial = trial_of(workload, range(seeds))
    for _ in trial.run():
        if trial.steps <= workload.warm_up:
            started = time.perf_counter()
        ended = time.perf_counter()
    pace = seeds * (workload.steps - workload.warm_up) / (ended - started)
    return Measurement(pace, median(trial.scores[-1]))


def final_scores(workload: Workload, seeds: range) -> list[float]:
    return trial_of(workload, seeds).finish().scores[-1]


def trial_of(workload: Workload, seeds: range) -> Trial:
    request = Request(
        algos=[workload.algo], envs=[workload.env], steps=workload.steps, device="cpu",
        seeds=len(seeds), first_seed=seeds.start, cohort_size=len(seeds),
        settings={workload.algo: workload.settings},
    )  # fmt: skip
    (job,) = make_plan(request).jobs
    prepare_process()
    trial = build_trial(job)
    trial.grid = [workload.steps]  # No evaluation falls within the timed steps.
    return trial
