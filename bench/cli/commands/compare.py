"""`python -m bench compare`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Annotated

from typer import Argument, Context, Option

import bench
from bench.cli import options

STDOUT, STDERR = 1, 2


def command(
    context: Context,
    algo: Annotated[str, Argument(metavar="A", help="A name, file.py:Class or a variant.")],
    against: Annotated[
        list[str], Option("--against", metavar="A", help="A baseline. Repeat it for more.")
    ],
    margin: Annotated[
        float, Option("--margin", metavar="X", help="Normalised differences below it do not count.")
    ] = 0.05,
    seeds: Annotated[
        int | None, Option("--seeds", metavar="N", help="Seeds in a round, in whole cohorts.")
    ] = None,
    max_seeds: Annotated[
        int | None, Option("--max-seeds", metavar="N", help="The limit. By default, four rounds.")
    ] = None,
    first_seed: options.FirstSeed = 0,
    fresh: Annotated[
        bool, Option("--fresh", help="Confirm on seeds that no other revision has used.")
    ] = False,
    no_shipped: Annotated[
        bool, Option("--no-shipped", help="Train baselines here, even if results came with Cohort.")
    ] = False,
    as_json: Annotated[
        bool, Option("--json", help="Print one JSON object, and all else to stderr.")
    ] = False,
    suite: options.Suite = None,
    envs: options.Envs = None,
    preset: options.Preset = "standard",
    steps: options.Steps = None,
    settings: options.Set = None,
    sweeps: options.Sweep = None,
    jobs: options.Jobs = None,
    cohort_size: options.CohortSize = None,
    device: options.Device = "auto",
    out: options.Out = options.RESULTS,
    no_report: Annotated[bool, Option("--no-report", help="Make no report.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the first round's plan.")] = False,
    debug: Annotated[bool, Option("--debug", help="Train in this process, as run does.")] = False,
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
    checkpoint_every: Annotated[
        float, Option("--checkpoint-every", metavar="SECONDS", help="As for run.")
    ] = 30,
    tensorboard: Annotated[bool, Option("--tensorboard", help="As for run.")] = False,
    more: Annotated[list[str] | None, Option("--algo", hidden=True)] = None,
    shard: Annotated[str | None, Option("--shard", hidden=True)] = None,
) -> int:
    """Add seeds until A is better than a baseline, worse, or equivalent."""
    if shard is not None:
        raise bench.UsageError(
            "a verdict needs every shard. Train them with `run --shard`, merge them, then compare"
        )
    arguments = options.as_arguments(context, but=("against", "more", "as_json"))
    with _stdout_to_stderr() if as_json else nullcontext():
        comparison = bench.compare(against=[*against, *(more or ())], **arguments)
        if comparison.report is not None:
            print(f"Report: {comparison.report}")
    if as_json:
        print(json.dumps(json.loads(comparison.model_dump_json()), indent=2))  # As ASCII.
    return int(bool(comparison.failures))


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Also for what users' code prints in workers, which inherit the descriptor."""
    sys.stdout.flush()
    kept = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, STDOUT)
        os.close(kept)
