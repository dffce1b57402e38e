"""Times Cohort and its peers in turn, each in a fresh process on one pinned core.

python -m benchmarks.peers [W1 W2 … MinAtar] [--rounds 3] [--seeds 10] [--steps N] [--rejax PYTHON]
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
from statistics import median
from typing import NamedTuple

from benchmarks.workloads import WORKLOADS, Measurement, Workload


def measure_here(library: str, workload: Workload, seeds: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    module = importlib.import_module(f"benchmarks.with_{library}")
    print(json.dumps(module.measure(workload, seeds)))


class Library(NamedTuple):
    library: str
    python: str
    seeds: int

    def measure(self, workload: str, steps: int) -> Measurement:
        from bench.execution.local_pool import WORKER_ENVIRONMENT

        sizes = f"--seeds={self.seeds}", f"--steps={steps}", f"--here={self.library}"
        command = [self.python, "-m", "benchmarks.peers", workload, *sizes]
        output = subprocess.check_output(command, env=os.environ | WORKER_ENVIRONMENT)
        return Measurement(*json.loads(output.splitlines()[-1]))


def libraries(workload: str, seeds: int, sb3_seeds: int, rejax: str | None) -> list[Library]:
    """Rejax runs both with one seed and under `vmap`, since either can be its faster way."""
    found = [Library("cohort", sys.executable, seeds), Library("sb3", sys.executable, sb3_seeds)]
    counts = dict.fromkeys(min(count, seeds) for count in WORKLOADS[workload].rejax_seeds)
    return found + [Library("rejax", rejax, count) for count in counts if rejax]


def compare(workload: str, field: list[Library], rounds: int, steps: int) -> None:
    """Print each library's pace, and the ratios within a round, which shares its noise."""
    table = [[peer.measure(workload, steps) for peer in field] for _ in range(rounds)]
    for column, peer in enumerate(field):
        name = f"{peer.library} × {peer.seeds}"
        pace = median(row[column].steps_per_second for row in table)
        line = f"{workload} {name:12}{pace:10,.0f} steps/s   score {table[0][column].score:7.1f}"
        if column:
            ratios = [row[0].steps_per_second / row[column].steps_per_second for row in table]
            line += f"   Cohort is {median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=10, help="the size of the cohort")
    parser.add_argument("--sb3-seeds", type=int, default=1, help="trained in turn, for a score")
    parser.add_argument("--steps", type=int, help="of each seed, in place of the workload's")
    parser.add_argument("--rejax", metavar="PYTHON", help="of a virtualenv that has Rejax")
    parser.add_argument("--here", choices=("cohort", "sb3", "rejax"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    for workload in options.workloads:
        if workload not in WORKLOADS:
            parser.error(f"the workloads are {', '.join(WORKLOADS)}")
        steps = options.steps or WORKLOADS[workload].steps
        if options.here:
            measure_here(options.here, WORKLOADS[workload]._replace(steps=steps), options.seeds)
        else:
            field = libraries(workload, options.seeds, options.sb3_seeds, options.rejax)
            compare(workload, field, options.rounds, steps)


if __name__ == "__main__":
    main()
