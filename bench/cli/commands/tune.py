"""`python -m bench tune`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import bench
from bench.cli import options


def command(
    context: Context,
    algo: Annotated[str, Argument(metavar="A", help="A name, file.py:Class or a variant.")],
    candidates: Annotated[
        int,
        Option("--candidates", "--trials", metavar="N", help="How many settings to try in all."),
    ] = 20,
    only: Annotated[
        list[str] | None,
        Option("--only", metavar="KEY", help="Search just this setting. Repeat it for more."),
    ] = None,
    write: Annotated[
        Path | None,
        Option(
            "--write", metavar="FILE.toml", help="The suite file. By default, DIR/A-tuned.toml."
        ),
    ] = None,
    seeds: Annotated[
        int | None, Option("--seeds", metavar="N", help="Seeds that score each candidate.")
    ] = None,
    suite: options.Suite = None,
    envs: options.Envs = None,
    preset: options.Preset = "standard",
    steps: options.Steps = None,
    settings: options.Set = None,
    jobs: options.Jobs = None,
    cohort_size: options.CohortSize = None,
    device: options.Device = "auto",
    out: Annotated[
        Path,
        Option("--out", metavar="DIR", help="The results folder. Candidates go to DIR-tuning."),
    ] = options.RESULTS,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the spaces and one plan.")] = False,
    cluster: options.Cluster = None,
    time_limit: options.TimeLimit = None,
) -> int:
    """Search for better settings, and write them as a suite file."""
    summary = bench.tune(**options.as_arguments(context))
    return int(summary.best is None and not dry_run)
