"""A SIMD vector of 16 float32 lanes, as a numba type that stays in vector registers.

numba vectorises single loops, but a fast matrix product needs several vectors held across a loop.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic

LANES = 16
SQUARE = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    entry = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(entry, _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES], of a contiguous float32 matrix. Nothing is checked."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *values), align=4)

    return _LANES(matrix, types.intp, types.intp), code


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, matrix, *values[:3]), align=4)

    return types.void(matrix, types.intp, types.intp, lanes), code


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start to bring matrix[row, column] into the cache, and do not wait for it."""
    byte_pointer, number = cgutils.voidptr_t, cgutils.int32_t

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [byte_pointer, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, matrix, *values), byte_pointer)
        builder.call(function, [address, number(0), number(3), number(1)])  # To read, keep, data.

    return types.void(matrix, types.intp, types.intp), code


@intrinsic
def flip(typing: Any, matrix: Any, row: Any, column: Any, out: Any) -> Any:
    """Copy the square of side SQUARE at matrix[row, column] to out[column, row], transposed."""
    half, side = SQUARE // 2, ir.VectorType(ir.FloatType(), SQUARE)
    zips = [
        ir.VectorType(cgutils.int32_t, SQUARE)([i + j for i in part for j in (0, SQUARE)])
        for part in (range(half), range(half, SQUARE))
    ]

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def lines(kind: Any, array: Any, first: Any, start: Any) -> list[Any]:
            rows = (builder.add(first, first.type(i)) for i in range(SQUARE))
            found = (_address(context, builder, kind, array, each, start) for each in rows)
            return [builder.bitcast(address, side.as_pointer()) for address in found]

        rows = [builder.load(line, align=4) for line in lines(matrix, *values[:3])]
        for _ in range(SQUARE.bit_length() - 1):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, order) for a, b in pairs for order in zips]
        for vector, line in zip(rows, lines(out, values[3], values[2], values[1]), strict=True):
            builder.store(vector, line, align=4)

    return types.void(matrix, types.intp, types.intp, out), code


@intrinsic
def nonzero_bits(typing: Any, row: Any, start: Any) -> Any:
    """A bit for each of the LANES bytes from row[start], set unless the byte is 0."""
    vector = ir.VectorType(ir.IntType(8), LANES)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, row, *values), vector.as_pointer())
        flags = builder.icmp_unsigned("!=", builder.load(address, align=1), vector(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(row, types.intp), code


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane. Any or all may be a float32."""
    kind = _LANES if _LANES in (a, b, then, otherwise) else types.float32

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = (_spread(builder, v) if kind == _LANES else v for v in values)
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return kind(a, b, then, otherwise), code


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Let `operation` take lanes, with lanes or a float32 on its other side."""
    pairs = [(_LANES, _LANES), (_LANES, types.float32), (types.float32, _LANES)]
    type_callable(operation)(lambda context: lambda a, b: _LANES if (a, b) in pairs else None)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (_spread(builder, value) for value in values)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for pair in pairs:
        lower_builtin(operation, *pair)(code)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
