"""Maxima, minima and their positions, also in rows that hold only the end of their type's range.

TVM starts from the last finite number, at position -1. So a row that is masked with that number or
with an infinity, or a row of zero bytes, gets a position outside the row. And a NaN makes TVM
forget the elements before it; here it is the result, as in NumPy.
"""

import math
from collections.abc import Callable, Sequence

from tvm import te, tirx

from ...tvm_compat import ir
from ...tvm_compat.tir import is_nan
from ...tvm_compat.types import Expr, PrimExpr
from ..rewriting import Rewriter
from .rows import Rows


def own_extremum(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`."""
    name = ir.operator_name(call)
    if name not in ("max", "min", "argmax", "argmin"):
        return None
    data, output = ir.tensor_info(call.args[0]), ir.tensor_info(call)
    if data is None or output is None or ir.same_sizes([math.prod(data.shape)], [0]):
        return None
    finds_position, largest, rank = name.startswith("arg"), name.endswith("max"), len(data.shape)
    if data.dtype in ir.FLOAT_DTYPES:
        start = tirx.const(-math.inf if largest else math.inf, data.dtype)
    elif finds_position and "int" in data.dtype:
        start = (tirx.min_value if largest else tirx.max_value)(data.dtype)
    else:
        return None
    named = call.attrs.axis
    listed = range(rank) if named is None else [named] if finds_position else named
    if not rank or not (axes := sorted({int(axis) % rank for axis in listed})):
        return None

    def extremum(x: te.Tensor) -> te.Tensor:
        def row(at: list[PrimExpr], steps: list[PrimExpr]) -> PrimExpr:
            if not finds_position:
                return _value_reducer(largest, start)(x(*at), steps)
            position = tirx.const(0, "int64")
            for axis in axes:
                position = position * x.shape[axis] + at[axis]
            return _position_reducer(largest, start)((position, x(*at)), steps)

        def kept(point: Sequence[PrimExpr]) -> Sequence[PrimExpr]:
            return rows.row_of(point) if call.attrs.keepdims else point

        rows = Rows(x.shape, axes)
        found = rows.reduce("extremum", row)
        result = found[0] if finds_position else found
        ones = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        shape = ones if call.attrs.keepdims else rows.shape
        return te.compute(shape, lambda *at: result(*kept(at)).astype(output.dtype), name="result")

    operand = rewriter.current(call.args[0])
    return rewriter.builder_.call_te(
        extremum, operand, primfunc_name_hint=name, primfunc_attrs=ir.FUSES_WITH_PRODUCERS
    )


def _value_reducer(largest: bool, start: PrimExpr) -> Callable[..., PrimExpr]:
    return te.comm_reducer(
        lambda a, b: (tirx.Max if largest else tirx.Min)(a, b), lambda _: start, name="value"
    )


def _position_reducer(largest: bool, start: PrimExpr) -> Callable[..., PrimExpr]:
    """Reduces pairs of a position and a value. The first of equal values, or of NaNs, wins."""

    def combine(left: Sequence[PrimExpr], right: Sequence[PrimExpr]) -> tuple[PrimExpr, ...]:
        better = left[1] > right[1] if largest else left[1] < right[1]
        earlier = left[0] < right[0]
        as_nan = tirx.And(is_nan(left[1]), tirx.Or(earlier, tirx.Not(is_nan(right[1]))))
        wins = tirx.any(better, tirx.And(tirx.EQ(left[1], right[1]), earlier), as_nan)
        return tirx.Select(wins, left[0], right[0]), tirx.Select(wins, left[1], right[1])

    return te.comm_reducer(combine, lambda *_: (tirx.const(0, "int64"), start), name="position")
