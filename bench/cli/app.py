"""Gathers the commands, and turns what they raise into a message and an exit status."""

import logging
import sys
from collections.abc import Sequence

import typer

from bench.cli import results, tools, training
from bench.errors import UsageError
from bench.text import tolerate_any_encoding

FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Cohort: benchmark reinforcement-learning algorithms, fairly and fast.",
    add_completion=False,
    rich_markup_mode=None,  # Importing rich would double the time that --help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
COMMANDS = (
    training.run, training.compare, training.tune, training.reproduce,
    results.report, results.status, results.clean, results.export, results.import_,
    tools.list_, tools.new, tools.check, tools.play, tools.time,
)  # fmt: skip
for command in COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    tolerate_any_encoding()
    logging.basicConfig(format="warning: %(message)s")
    try:
        status = app(
            list(arguments) or ["--help"], prog_name="python -m bench", standalone_mode=False
        )
    except UsageError as error:
        return _refuse(str(error), WRONG_USAGE)
    except typer.TyperException as error:
        return _refuse(getattr(error, "format_message", error.__str__)(), WRONG_USAGE)
    except OSError as error:
        if "--debug" in arguments:
            raise
        return _refuse(str(error), FAILED)
    if status == INTERRUPTED:
        print("Interrupted. Training goes on from what is stored.", file=sys.stderr)
    return status or 0


def _refuse(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
