"""Starts the maxima and minima of floats from infinity, where TVM starts from a finite number.

A window of -inf would otherwise give -65,504 in float16, which looks like a result.
"""

import math
from collections.abc import Sequence

from tvm import te

from ..tvm_compat import tir
from ..tvm_compat.tir import nodes
from ..tvm_compat.types import PrimExpr, Stmt


def lowest(dtype: str) -> PrimExpr:
    return te.const(-math.inf, dtype) if "float" in dtype else te.min_value(dtype)


def largest_of(term: PrimExpr, steps: Sequence[PrimExpr]) -> PrimExpr:
    """Like `te.max`, which would start from a finite number and so never give -inf."""
    start = lowest(tir.dtype_of(term))
    return te.comm_reducer(lambda left, right: te.max(left, right), lambda _: start)(term, steps)


def with_infinite_bounds(body: Stmt) -> Stmt:
    """Returns the body of one such operator with infinities for the ends of a type's range."""

    def bound(number: PrimExpr) -> PrimExpr:
        dtype = tir.dtype_of(number)
        is_end = abs(number.value) == nodes.max_value(dtype).value
        return nodes.FloatImm(dtype, math.copysign(math.inf, number.value)) if is_end else number

    return tir.rewrite(body, (nodes.FloatImm,), bound)
