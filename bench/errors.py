"""Mistakes in what the user asked for, and how they are worded."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 12


class UsageError(ValueError):
    """A wrong name or value. The message is for the user, and needs no traceback."""


def unknown(kind: str, name: str, choices: Iterable[str], where: str = "") -> UsageError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    problem = f"unknown {kind} {name!r}{where and ' ' + where}."
    if close := get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.6):
        return UsageError(f"{problem} Did you mean {by_lowercase[close[0]]!r}?")
    nearest = get_close_matches(name.lower(), by_lowercase, n=MOST_LISTED, cutoff=0)
    listed = ", ".join(sorted(by_lowercase[choice] for choice in nearest))
    more = ", …" if len(by_lowercase) > MOST_LISTED else ""
    return UsageError(f"{problem} Choose from: {listed}{more}" if listed else problem)


def one_line(error: BaseException) -> str:
    """An exception's type and message, on a single line."""
    return " ".join(f"{type(error).__name__}: {error}".split())
