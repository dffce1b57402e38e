"""The options that say what to train and where, for every command that trains."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Context, Option

from bench.variant_syntax import parse_assignment, parse_value, parse_values

RESULTS = Path("results/local")

Suite: TypeAlias = Annotated[
    str | None,
    Option("--suite", metavar="NAME|FILE.toml", help="A suite. Without it or --env: discrete."),
]
Algos: TypeAlias = Annotated[
    list[str] | None,
    Option(
        "--algo",
        metavar="A",
        help="A name, file.py:Class or a variant like 'ppo[clip=0.1]', in place of the suite's "
        "algorithms. Repeat it for more.",
    ),
]
Envs: TypeAlias = Annotated[
    list[str] | None,
    Option(
        "--env",
        metavar="E",
        help="A built-in task, a Gymnasium id or file.py:name, in place of the suite's tasks. "
        "Repeat it for more.",
    ),
]
Preset: TypeAlias = Annotated[
    str, Option("--preset", metavar="smoke|standard|full", help="How much to train.")
]
Seeds: TypeAlias = Annotated[int | None, Option("--seeds", metavar="N", help="How many seeds.")]
FirstSeed: TypeAlias = Annotated[
    int,
    Option("--first-seed", metavar="N", help="Count seeds from N. For design work, use 1000."),
]
Steps: TypeAlias = Annotated[
    str | None,
    Option("--steps", metavar="N", help="Environment steps for each seed, like 100k or 1e6."),
]
Set: TypeAlias = Annotated[
    list[str] | None,
    Option("--set", metavar="ALGO.KEY=VALUE", help="Change a setting. VALUE is read as TOML."),
]
Sweep: TypeAlias = Annotated[
    list[str] | None,
    Option("--sweep", metavar="ALGO.KEY=V1,V2", help="Give each value a row of its own."),
]
Jobs: TypeAlias = Annotated[
    int | None, Option("--jobs", metavar="N", help="Worker processes. By default, one a core.")
]
CohortSize: TypeAlias = Annotated[
    int | None, Option("--cohort-size", metavar="N", help="Seeds that train together.")
]
Device: TypeAlias = Annotated[
    str, Option("--device", metavar="auto|cpu|cuda", help="Where to learn.")
]
Out: TypeAlias = Annotated[Path, Option("--out", metavar="DIR", help="The results folder.")]
Folder: TypeAlias = Annotated[Path, Argument(metavar="DIR", help="A results folder.")]
TimeLimit: TypeAlias = Annotated[
    float | None,
    Option("--time-limit", metavar="SECONDS", help="Fail a cohort that takes longer than this."),
]
Cluster: TypeAlias = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Train on a Dask scheduler's workers.")
]


def as_arguments(context: Context, but: Collection[str] = ()) -> dict[str, Any]:
    """A command's parameters, as the arguments of the same names that its function takes.

    `no_report` becomes `report`, and so on. What was not given is left to the function's default.
    """
    arguments = {}
    for name, value in context.params.items():
        if name in but or value is None:
            continue
        if name == "settings":
            value = _read(value, "--set", parse_value)
        elif name == "sweeps":
            value = _read(value, "--sweep", parse_values)
        elif name.startswith("no_"):
            name, value = name.removeprefix("no_"), not value
        arguments[name] = value
    return arguments


def _read(assignments: list[str], flag: str, parse: Callable[[str], Any]) -> dict[str, Any]:
    parts = (parse_assignment(text, flag) for text in assignments)
    return {f"{algo}.{key}": parse(value) for algo, key, value in parts}
