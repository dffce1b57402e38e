"""Checks on the keyword arguments of built-in environments, which come from users' files."""

from numbers import Integral, Real
from typing import Any

from envs.batch import EnvError


def checked_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise EnvError(f"{name} is a whole number, at least {least}: got {value!r}")
    return int(value)


def checked_probability(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise EnvError(f"{name} is a probability, from 0 to 1: got {value!r}")
    return float(value)
