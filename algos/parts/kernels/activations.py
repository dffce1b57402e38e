"""Activations and their slopes, for one float32 or for lanes of them."""

from typing import Any

from numpy import float32

from algos.parts.kernels import inlined
from algos.parts.kernels.lanes import where_less

LINEAR, TANH, RELU = range(3)
ZERO, ONE, _TANH_IS_ONE = float32(0), float32(1), float32(9)

# tanh x ≈ x·P(x²)/Q(x²), highest power first: its continued fraction, cut after eleven terms.
_P = tuple(float32(c / 13749310575) for c in (1, 2145, 675675, 64324260, 1964187225))
_Q = tuple(float32(c / 13749310575) for c in (66, 45045, 7567560, 413513100, 6547290750))


@inlined
def _clamp(x: Any, bound: Any) -> Any:
    x = where_less(bound, x, bound, x)
    return where_less(x, -bound, -bound, x)


@inlined
def tanh(x: Any) -> Any:
    x = _clamp(x, _TANH_IS_ONE)
    x2 = x * x
    above = ((((_P[0] * x2 + _P[1]) * x2 + _P[2]) * x2 + _P[3]) * x2 + _P[4]) * x2 + ONE
    below = ((((_Q[0] * x2 + _Q[1]) * x2 + _Q[2]) * x2 + _Q[3]) * x2 + _Q[4]) * x2 + ONE
    return _clamp(x * above / below, ONE)


@inlined
def through(activation: int, z: Any, y: Any) -> Any:
    """z through the activation. Under its negative, the gradient z back through it, at output y."""
    if activation == TANH:
        return tanh(z)
    if activation == RELU:
        return where_less(z, ZERO, ZERO, z)
    if activation == -TANH:
        return z * (ONE - y * y)
    if activation == -RELU:
        return where_less(ZERO, y, z, ZERO)
    return z
