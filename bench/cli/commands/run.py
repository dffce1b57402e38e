"""`python -m bench run`."""

from typing import Annotated

from typer import Context, Option

import bench
from bench.cli import options


def command(
    context: Context,
    suite: options.Suite = None,
    algos: options.Algos = None,
    envs: options.Envs = None,
    preset: options.Preset = "standard",
    seeds: options.Seeds = None,
    first_seed: options.FirstSeed = 0,
    steps: options.Steps = None,
    settings: options.Set = None,
    sweeps: options.Sweep = None,
    jobs: options.Jobs = None,
    cohort_size: options.CohortSize = None,
    device: options.Device = "auto",
    out: options.Out = options.RESULTS,
    no_report: Annotated[bool, Option("--no-report", help="Only train.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and train nothing.")] = False,
    debug: Annotated[
        bool, Option("--debug", help="Train in this process, stop at the first NaN, store nothing.")
    ] = False,
    shard: Annotated[
        str | None, Option("--shard", metavar="I/N", help="Train one of N shares of the plan.")
    ] = None,
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
    checkpoint_every: Annotated[
        float, Option("--checkpoint-every", metavar="SECONDS", help="How often a cohort is saved.")
    ] = 30,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Stream curves to DIR/tensorboard.")
    ] = False,
) -> int:
    """Train what is not stored yet, and make the report."""
    summary = bench.run(**options.as_arguments(context))
    if summary.report is not None:
        print(f"Report: {summary.report}")
    return int(summary.failed)
