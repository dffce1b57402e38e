"""Records of what a task or an algorithm does, and the test of whether two records agree."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

VARIABLE = "$"
"""Starts the name of an input that is an environment variable. Any other input is a file."""


class Record(BaseModel):
    """What code did in a short seeded run, and what it read from outside itself.

    Only names that both records have are compared, so a later release can add to them.
    """

    model_config = ConfigDict(frozen=True)

    tolerance: ClassVar[float]
    """A share of the largest number in a list."""
    negligible: ClassVar[float]
    """A difference that is rounding error, however small the numbers are."""

    id: str = ""
    """Keeps the files of records that disagree apart. It is never used to compare them."""
    values: dict[str, str | list[float]] | None = None
    """Digests, which must be equal, and numbers. None if the run failed or is not repeatable."""
    inputs: dict[str, str] = {}
    """A digest of each of the user's files and environment variables that it read."""

    def difference(self, other: "Record") -> str | None:
        """What shows that the two behave differently, or None if nothing does."""
        if changed := changed_inputs(self.inputs, other.inputs):
            return f"{describe_input(changed[0])} has changed"
        if self.values is None or other.values is None:
            is_alike = self.values is other.values
            return None if is_alike else "a short seeded run repeats in only one version"
        for name, value in self.values.items():
            if name in other.values and not self._is_close(value, other.values[name]):
                return f"a short seeded run differs in its {name}"
        return None

    def _is_close(self, ours: str | list[float], theirs: str | list[float]) -> bool:
        if isinstance(ours, str) or isinstance(theirs, str) or len(ours) != len(theirs):
            return ours == theirs
        allowed = self.negligible + self.tolerance * max(map(abs, ours + theirs), default=0)
        return all(abs(a - b) <= allowed for a, b in zip(ours, theirs, strict=True))


class TaskRecord(Record):
    """A summary of seeded episodes under fixed actions."""

    tolerance = 1e-5
    negligible = 1e-12


class AlgorithmRecord(Record):
    """The losses, weight changes and scores of a few seeded updates."""

    tolerance = 1e-3
    negligible = 2e-5


def agree(one: Record | None, other: Record | None) -> bool:
    """Results without a record, from format 1's first release, agree only with each other."""
    if one is None or other is None:
        return one is other
    return one.difference(other) is None


def changed_inputs(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return sorted(name for name in before.keys() & now.keys() if before[name] != now[name])


def describe_input(name: str) -> str:
    if name.startswith(VARIABLE) and "/" not in name:
        return f"the environment variable {name.removeprefix(VARIABLE)}"
    return f"the list of files {name}" if "*" in name else f"the file {name.removesuffix('/.')}"
