"""Types for hyperparameters, the fields of a `Config`. Each is checked before training.

`Between` and `OneOf` tell `tune` where to search, and refuse nothing:

    clip: Annotated[Positive, Between(0.1, 0.4)] = 0.2
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from annotated_types import Ge, Gt, Le

Count: TypeAlias = Annotated[int, Ge(1)]
Steps: TypeAlias = Annotated[int, Ge(0)]
Positive: TypeAlias = Annotated[float, Gt(0)]
NonNegative: TypeAlias = Annotated[float, Ge(0)]
Fraction: TypeAlias = Annotated[float, Ge(0), Le(1)]
Widths: TypeAlias = tuple[Count, ...]
Activation: TypeAlias = Literal["tanh", "relu"]


@dataclass(frozen=True)
class Between:
    """Search from `low` to `high`, evenly or, with `log`, evenly in the logarithm."""

    low: float
    high: float
    log: bool = False


class OneOf:
    """Search among these values."""

    def __init__(self, *values: Any) -> None:
        self.values = values
