"""`python -m bench reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bench
from bench.cli import options
from bench.errors import UsageError

SAMPLE = 8


def command(
    folder: Annotated[
        str,
        Argument(
            metavar="published|baselines|DIR",
            help="CleanRL's benchmarks, the shipped results, or a results folder that you trust.",
        ),
    ],
    algos: Annotated[
        list[str] | None, Option("--algo", metavar="A", help="Only this row. Repeat it for more.")
    ] = None,
    envs: Annotated[
        list[str] | None, Option("--env", metavar="E", help="Only this task. Repeat it for more.")
    ] = None,
    sample: Annotated[
        int | None,
        Option("--sample", metavar="N", help=f"N rows at random. For `baselines`: {SAMPLE}."),
    ] = None,
    jobs: options.Jobs = None,
    seeds: Annotated[
        int | None, Option("--seeds", metavar="N", help="For `published`: seeds 0 to N-1.")
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", metavar="DIR", help="For `published`. Default: results/published."),
    ] = None,
) -> int:
    """Train published benchmarks or stored results again, and compare.

    For a folder, this runs the code that the folder keeps.
    """
    if folder == "published":
        if sample is not None:
            raise UsageError("--sample is for stored results. Narrow this with --algo and --env")
        from bench.suites.reading import PUBLISHED

        out = out or Path("results/published")
        summary = bench.run(
            PUBLISHED, algos=algos or (), envs=envs or (), seeds=seeds, jobs=jobs, out=out
        )
        print(f'Report, with "Published figures": {summary.report}')
        return int(summary.failed)
    if seeds is not None or out is not None:
        raise UsageError("--seeds and --out are for `reproduce published`. A folder has its own")
    if folder == "baselines":
        from bench.store.baselines import shipped_folder

        if (shipped := shipped_folder()) is None:
            raise UsageError("this installation of Cohort has no shipped results")
        folder = str(shipped)
        sample = SAMPLE if sample is None and not (algos or envs) else sample
    reproduction = bench.reproduce(
        folder, algos=algos or (), envs=envs or (), sample=sample, jobs=jobs
    )
    print(reproduction)
    return int(not reproduction.agrees)
