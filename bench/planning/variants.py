"""The rows of a run: algorithms and their variants, with the hyperparameters that the user gave."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from algos.agent import Learner
from bench.errors import UsageError, unknown
from bench.planning.limits import MOST_ROWS, require_at_most
from bench.registry.algorithms import Algorithm, algorithm_names, find_algorithm, reference_to
from bench.registry.loading import split_file_reference
from bench.variant_syntax import parse_variant, variant_label

EVERY_ALGORITHM = "*"
ONLY_BY_NAME = "sb3-"
"""`EVERY_ALGORITHM` leaves out those that start so: they need an extra, and repeat our own.

It also leaves out those that seek diversity or are helped by an expert: no ranking would be fair.
"""


@dataclass(frozen=True)
class Variant:
    """One row."""

    algorithm: Algorithm
    overrides: dict[str, Any]

    @property
    def label(self) -> str:
        return variant_label(self.algorithm.name, self.overrides)

    def matches(self, reference: str) -> bool:
        """An algorithm's name means all of its variants, and a variant's label means that one."""
        name, overrides = parse_variant(reference)
        algorithm = self.algorithm
        # A label like `mine.py:Mine` need not be a path from this folder.
        is_file = (in_file := split_file_reference(name)) is not None and in_file[0].is_file()
        is_named = name == algorithm.name or (
            is_file and find_algorithm(name).source == algorithm.source
        )
        return is_named and (not overrides or algorithm.checked(overrides) == self.overrides)

    def settings_in(self, tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        """What the tables, which are by algorithm, say to this row."""
        meant = (table for reference, table in tables.items() if self.matches(reference))
        return {key: value for table in meant for key, value in table.items()}


def expand_variants(
    references: Sequence[str | type], sweeps: Mapping[str, Mapping[str, Sequence[Any]]]
) -> list[Variant]:
    """A row for each reference, or for each combination of the values swept over it."""
    variants: list[Variant] = []
    for reference in map(reference_to, references):
        variants += _every_algorithm() if reference == EVERY_ALGORITHM else [_variant(reference)]
    require_matched(sweeps, variants, "--sweep")

    rows: dict[str, Variant] = {}
    for variant in variants:
        for row in _swept(variant, variant.settings_in(sweeps)):
            if rows.setdefault(row.label, row).algorithm.source != row.algorithm.source:
                raise UsageError(f"two algorithms are called {row.label!r}. Give one a `name`")
    return list(rows.values())


def require_matched(references: Iterable[str], variants: Sequence[Variant], flag: str) -> None:
    """Refuse hyperparameters that would reach no row."""
    for reference in references:
        if not any(variant.matches(reference) for variant in variants):
            names = {
                name for variant in variants for name in (variant.label, variant.algorithm.name)
            }
            if reference in algorithm_names():
                raise UsageError(
                    f"{flag} names {reference}, but this run has only {', '.join(sorted(names))}"
                )
            raise unknown("algorithm", reference, names, f"in {flag}")


def _variant(reference: str) -> Variant:
    name, overrides = parse_variant(reference)
    algorithm = find_algorithm(name)
    if lack := algorithm.agent.lacks():
        raise UsageError(f"{algorithm.name} {lack}")
    return Variant(algorithm, algorithm.checked(overrides))


def _every_algorithm() -> Iterator[Variant]:
    for name in algorithm_names():
        try:
            variants = [] if name.startswith(ONLY_BY_NAME) else [_variant(name)]
            yield from (each for each in variants if _learns_from_reward(each.algorithm.agent))
        except UsageError as error:
            logging.getLogger(__name__).warning(f"{name} is left out: {error}")


def _learns_from_reward(agent: type[Learner]) -> bool:
    return agent.seeks == "return" and agent.expert == "unused"


def _swept(variant: Variant, sweep: Mapping[str, Sequence[Any]]) -> list[Variant]:
    rows = [variant]
    for key, values in sweep.items():
        if not values:
            raise UsageError(f"the sweep over {variant.algorithm.name}.{key} has no values")
        choices = [variant.algorithm.checked({key: value}) for value in values]
        rows = [
            replace(row, overrides=row.overrides | choice) for row in rows for choice in choices
        ]
        require_at_most(len(rows), MOST_ROWS, "the rows of a sweep")
    return rows
