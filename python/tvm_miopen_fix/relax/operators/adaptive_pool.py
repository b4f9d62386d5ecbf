"""Adaptive average pools. Those of TVM 0.25 read outside the tensor when the windows are uneven."""

import re
from collections.abc import Sequence

from tvm import te

from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, PrimExpr
from ..numerics.widening.calls import call_in_float32
from ..rewriting import Rewriter


def own_adaptive_pool(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`."""
    if not re.fullmatch(r"nn\.adaptive_avg_pool\dd", ir.operator_name(call) or ""):
        return None
    data, output, layout = ir.tensor_info(call.args[0]), ir.tensor_info(call), call.attrs.layout
    if data is None or output is None or data.dtype not in ir.FLOAT_DTYPES:
        return None
    if call.attrs.out_layout != layout or not layout.isalpha():
        return None
    pooled = [axis for axis, letter in enumerate(layout) if letter not in "NC"]

    def pool(x: te.Tensor, shape: Sequence[PrimExpr]) -> te.Tensor:
        def window(point: Sequence[PrimExpr], axis: int) -> tuple[PrimExpr, PrimExpr]:
            """Its start and its length."""
            size, count = x.shape[axis], shape[axis]
            start = point[axis] * size // count
            return start, ((point[axis] + 1) * size + count - 1) // count - start

        def total(*point: PrimExpr) -> PrimExpr:
            at, steps = list(point), []
            for axis in pooled:
                start, length = window(point, axis)
                steps.append(te.reduce_axis((0, length), f"step{axis}"))
                at[axis] = start + steps[-1]
            return te.sum(x(*at), steps)

        def mean(*point: PrimExpr) -> PrimExpr:
            count: PrimExpr = tir.product(window(point, axis)[1] for axis in pooled)
            return totals(*point) / count.astype(str(x.dtype))

        totals = te.compute(shape, total, name="total")
        return te.compute(shape, mean, name="mean")

    operands = rewriter.current(call.args[0]), list(output.shape)
    fusion = ir.FUSES_WITH_CONSUMERS
    return call_in_float32(rewriter, "adaptive_pool", pool, operands, data.dtype, fusion)
