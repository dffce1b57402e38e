"""Finds observations and rewards whose changes are lost in float32, in which agents compute."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from envs.batch import Array
from envs.space_codecs import leaf_arrays, leaves, place

FEWEST_LEVELS = 100
"""An entry should have so many float32 numbers within the range that it covers."""
NEGLIGIBLE_RANGE = 1e-6
"""A range below this may be the rounding error of a constant."""
WHOLE_UNIT = 0.5
"""Values this far apart should differ in float32, whatever the range."""


def lost_in_float32(
    space: Space[Any], observations: Sequence[Any], rewards: Array
) -> Iterator[str]:
    """From observations as the environment gave them, which may be finer than their space."""
    arrays = [leaf_arrays(space, obs) for obs in observations]
    series = {
        f"observation{place(path)}": np.array([each[path].ravel() for each in arrays])
        for path, leaf in leaves(space, "observation")
        if isinstance(leaf, spaces.Box)
    }
    for name, values in (series | {"reward": rewards.reshape(-1, 1)}).items():
        if len(lost := _lost_columns(values)):
            column = values[:, lost[0]]
            gap = np.spacing(np.float32(np.abs(column).max()))
            entry = f"entry {lost[0]} of " if values.shape[1] > 1 else ""
            yield (
                f"float32 loses the signal in {entry}its {name}, which runs from {column.min()} to "
                f"{column.max()}: agents compute in float32, whose numbers are {gap:g} apart "
                "there. Subtract the offset in the environment"
            )


def _lost_columns(values: Array) -> Array:
    if np.can_cast(values.dtype, np.float32):
        return np.zeros(0, int)
    values = np.sort(values, axis=0)
    rounded, gaps = values.astype(np.float32), np.diff(values, axis=0).astype(np.float64)
    ranges, spacing = gaps.sum(axis=0), np.spacing(np.abs(rounded).max(axis=0))
    is_exact = (rounded.astype(values.dtype) == values).all(axis=0)
    is_coarse = (ranges > NEGLIGIBLE_RANGE) & (ranges < FEWEST_LEVELS * spacing) & ~is_exact
    is_merged = ((gaps >= WHOLE_UNIT) & (rounded[1:] == rounded[:-1])).any(axis=0)
    return np.flatnonzero(is_coarse | is_merged)
