"""`python -m bench clean`."""

from typing import Annotated

import typer
from typer import Option

from bench.cli import options
from bench.counts import format_bytes


def command(
    folder: options.Folder = options.RESULTS,
    yes: Annotated[bool, Option("--yes", "-y", help="Remove without asking.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would go.")] = False,
) -> None:
    """Show what is failed or superseded, and remove it."""
    from bench.store.inventory import removable, remove

    doomed, sources = removable(folder)
    if not doomed and not sources:
        print("Nothing to remove.")
        return
    print(*doomed, *(f"{'unused':12}{path}" for path in sources), sep="\n")
    size = format_bytes(sum(entry.size for entry in doomed))
    parts = [f"{len(doomed)} of the cohorts ({size})"] if doomed else []
    parts += [f"{len(sources)} of the copies of your code"] if sources else []
    what = " and ".join(parts)
    if dry_run:
        print(f"This would remove {what}.")
    elif yes or _confirmed(f"Remove {what}?"):
        cohorts, copies = remove(folder, doomed, sources)
        print(f"Removed: {len(cohorts) + len(copies)}.")
    else:
        print("Nothing was removed. To remove without being asked, add --yes.")


def _confirmed(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:  # Nobody is there to answer.
        print()
        return False
