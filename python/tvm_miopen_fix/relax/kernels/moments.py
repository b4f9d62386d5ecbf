"""Mean and variance in one pass, without the cancellation of `mean(x * x) - mean(x) ** 2`."""

from collections.abc import Sequence

from tvm import te, tirx

from ...tvm_compat import tir
from ...tvm_compat.types import PrimExpr

# Marks a reduction by `merge`. Its terms are (1, x, 0), where x is the only load.
ANNOTATION = "tvm_miopen_fix.moments"


def merge(left: Sequence[PrimExpr], right: Sequence[PrimExpr]) -> tuple[PrimExpr, ...]:
    """Joins two samples, each given as its count, mean and sum of squared deviations."""
    count, step = left[0] + right[0], right[1] - left[1]
    shift = step * (right[0] / tirx.max(count, tirx.const(1, tir.dtype_of(count))))
    return count, left[1] + shift, left[2] + right[2] + shift * (step * left[0])


def reduce(sample: PrimExpr, axes: Sequence[PrimExpr]) -> PrimExpr:
    """The body of a `te.compute` with `ANNOTATION` among its attributes."""
    zero, one = (tirx.const(number, tir.dtype_of(sample)) for number in (0, 1))
    reducer = te.comm_reducer(merge, lambda *_: (zero, zero, zero), name="moments")
    return reducer((one, sample, zero), axis=list(axes))
