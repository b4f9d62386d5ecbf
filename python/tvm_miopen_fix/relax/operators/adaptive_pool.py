"""Adaptive average pools. Those of TVM 0.25 read outside the tensor when the windows are uneven."""

import math
import re
from typing import Any

from tvm import te

from ...offload.widening import wide_type
from ...tvm_compat import ir
from ...tvm_compat.types import PrimExpr
from ..rewriting import Rewriter
from . import rows as operators


def own_adaptive_pool(call: Any, rewriter: Rewriter) -> Any:
    """A rule for `rewrite`."""
    if not re.fullmatch(r"nn\.adaptive_avg_pool\dd", ir.operator_name(call) or ""):
        return None
    data, output, layout = ir.tensor_info(call.args[0]), ir.tensor_info(call), call.attrs.layout
    if data is None or output is None or data.dtype not in ir.FLOAT_DTYPES:
        return None
    if call.attrs.out_layout != layout or not layout.isalpha():
        return None
    pooled = [axis for axis, letter in enumerate(layout) if letter not in "NC"]

    def pool(x: te.Tensor, shape: Any) -> te.Tensor:
        def window(point: Any, axis: int) -> tuple[PrimExpr, PrimExpr]:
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
            return te.sum(operators.widened(x(*at)), steps)

        def mean(*point: PrimExpr) -> PrimExpr:
            count: PrimExpr = math.prod(window(point, axis)[1] for axis in pooled)
            return (totals(*point) / count.astype(wide_type(data.dtype))).astype(data.dtype)

        totals = te.compute(shape, total, name="total")
        return te.compute(shape, mean, name="mean")

    operands = rewriter.current(call.args[0]), list(output.shape)
    return operators.call(
        rewriter, "adaptive_pool", operators.FUSES_WITH_CONSUMERS, pool, *operands
    )
