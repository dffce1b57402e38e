"""`python -m bench report`."""

import re
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

import bench
from bench.errors import UsageError
from bench.reporting.options import SOLVED, WIDTH, Normalize


def _repeated(flag: str, metavar: str, about: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{about} Repeat it for more.")


def command(
    folders: Annotated[
        list[Path] | None, Argument(metavar="DIR", help="Results folders. Default: results/local.")
    ] = None,
    out: Annotated[Path | None, Option("--out", metavar="DIR", help="The report folder.")] = None,
    suites: Annotated[list[str] | None, _repeated("--suite", "S", "Only this suite.")] = None,
    algos: Annotated[list[str] | None, _repeated("--algo", "A", "Only this algorithm.")] = None,
    envs: Annotated[list[str] | None, _repeated("--env", "E", "Only this task.")] = None,
    steps: Annotated[
        list[str] | None, _repeated("--steps", "N", "Only this budget, not each task's largest.")
    ] = None,
    normalize: Annotated[
        str, Option("--normalize", metavar="reference|minmax|none", help="The scale of aggregates.")
    ] = "reference",
    threshold: Annotated[
        float | None,
        Option("--threshold", metavar="X", help=f"Solved, on that scale. Default: {SOLVED}."),
    ] = None,
    labels: Annotated[
        list[str] | None, _repeated("--label", "NAME=TEXT", "Rename an algorithm or a task.")
    ] = None,
    order: Annotated[
        list[str] | None, _repeated("--order", "NAME", "Put an algorithm or a task first.")
    ] = None,
    width: Annotated[float, Option("--width", metavar="INCHES", help="Of each figure.")] = WIDTH,
    no_shipped: Annotated[
        bool, Option("--no-shipped", help="Leave out the baselines that come with Cohort.")
    ] = False,
    brief: Annotated[
        bool, Option("--brief", help="Fewer and lighter figures, for a report to commit.")
    ] = False,
) -> None:
    """Make the report again from stored results."""
    page = bench.report(
        *folders or (),
        out=out,
        suites=suites or (),
        algos=algos or (),
        envs=envs or (),
        steps=steps or (),
        normalize=cast(Normalize, normalize),
        threshold=threshold,
        labels=dict(map(_label, labels or ())),
        order=order or (),
        width=width,
        shipped=not no_shipped,
        brief=brief,
    )
    print(f"Report: {page}")


def _label(text: str) -> tuple[str, str]:
    """Split at the first `=` outside a variant's brackets."""
    match = re.fullmatch(r"([^=\[]+(?:\[.*?\])?)=(.*)", text, re.DOTALL)
    if match is None:
        raise UsageError(f"--label takes NAME=TEXT, like 'ppo[clip=0.1]=PPO': got {text!r}")
    return match[1].strip(), match[2].strip()
