"""`python -m bench import`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bench
from bench.cli import options
from bench.errors import UsageError


def command(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="PATH...",
            help="Tables (delimited text or JSON), Cohort's exports, and folders of "
            "Stable-Baselines3, RL Zoo or CleanRL runs.",
        ),
    ],
    out: options.Out = options.RESULTS,
    algo: Annotated[str | None, Option("--algo", metavar="NAME", help="The algorithm.")] = None,
    env: Annotated[str | None, Option("--env", metavar="NAME", help="The task.")] = None,
    seed: Annotated[int | None, Option("--seed", metavar="N", help="The seed of one run.")] = None,
    steps: Annotated[
        str | None, Option("--steps", metavar="N", help="The budget of each seed, like 100k.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="ROLE=NAME",
            help="The table's column for a role: algo, env, seed, step, score or seconds. "
            "The names @folder and @file stand for the table's folder and file. Repeatable.",
        ),
    ] = None,
    frame_skip: Annotated[
        int | None,
        Option(
            "--frame-skip",
            metavar="N",
            help="Monitor files and tables count frames, and this many make a step.",
        ),
    ] = None,
    decimal: Annotated[
        str | None,
        Option("--decimal", metavar=".|,", help="A table's decimal mark, if it is ambiguous."),
    ] = None,
) -> None:
    """Add other tools' runs, or a table, to a results folder.

    --algo, --env, --seed and --steps supply what the files do not say, and replace what they do.
    """
    added = bench.import_results(
        *paths,
        out=out,
        algo=algo,
        env=env,
        seed=seed,
        steps=steps,
        decimal=decimal,
        columns=_columns(column or []),
        frame_skip=frame_skip,
    )
    for (name, task), count in Counter((result.algo, result.env) for result in added).items():
        print(_printable(f"{name} on {task}: {count} seed{'s' * (count > 1)}"))
    for note in dict.fromkeys(note for result in added for note in result.notes):
        print(_printable(f"Note: {note}"))
    print(f"Imported into {out}" if added else f"Nothing new: {out} has all of these seeds")


def _columns(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        role, _, name = (part.strip() for part in pair.partition("="))
        if not name:
            raise UsageError(f"--column takes ROLE=NAME, like score=reward: got {pair!r}")
        if (first := columns.setdefault(role.lower(), name)) != name:
            raise UsageError(f"--column gives the {role} two columns, {first!r} and {name!r}")
    return columns


def _printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return text if text.isprintable() else repr(text)
