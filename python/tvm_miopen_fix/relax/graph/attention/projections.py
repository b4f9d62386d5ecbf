"""Makes one product of those that project the same input to queries, keys or values."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tvm import relax, te

from ....offload.checks import reporting_overflow
from ....support.arrays import Array
from ....tvm_compat import ir
from ....tvm_compat.types import Expr, PrimExpr
from ...libraries.matmul import is_product
from ...rewriting import Rewriter
from .heads import overflow_text


@dataclass(frozen=True)
class _Projection:
    """`result` is `data @ weights + bias`, which may have passed a check for overflow."""

    result: Expr
    data: Expr
    weights: Array
    bias: Array
    check: str | None


def merge_projections(tensors: Sequence[Expr], rewriter: Rewriter) -> dict[Expr, tuple[Expr, int]]:
    """Returns, for those that could be merged, the merged tensor and their first column in it."""
    groups: list[list[_Projection]] = []
    for tensor in dict.fromkeys(tensors):
        if projection := _projection_of(tensor, rewriter):
            alike = (g for g in groups if _are_equal(g[0].data, projection.data, rewriter))
            if (group := next(alike, None)) is None:
                groups.append(group := [])
            group.append(projection)
    places: dict[Expr, tuple[Expr, int]] = {}
    for group in (group for group in groups if len(group) > 1):
        starts = list(itertools.accumulate((len(each.bias) for each in group), initial=0))
        merged = _merged(group, starts[1:], rewriter)
        places |= {each.result: (merged, start) for each, start in zip(group, starts, strict=False)}
    return places


def _projection_of(result: Expr, rewriter: Rewriter) -> _Projection | None:
    tensor, bias, chain = result, None, [result]
    if check := overflow_text(tensor, rewriter):
        chain.append(tensor := rewriter.definition(tensor).args[1].fields[0])
    if ir.operator_name(call := rewriter.definition(tensor)) == "add":
        tensor, added = sorted(call.args, key=lambda x: ir.is_constant(rewriter.current(x)))
        bias = rewriter.current(added)
        chain.append(tensor)
    if not is_product(call := rewriter.definition(tensor)) or not all(
        map(rewriter.has_one_user, chain)
    ):
        return None
    weights, info = rewriter.current(call.args[1]), ir.known_info(result)
    if not ir.is_constant(weights) or ir.known_info(weights).dtype != info.dtype:
        return None
    matrix = ir.constant_array(weights)
    if matrix.ndim != 2 or not ir.same_sizes(info.shape, ir.known_info(tensor).shape):
        return None
    if bias is None:
        return _Projection(result, call.args[0], matrix, np.zeros_like(matrix[0]), check)
    if not ir.is_constant(bias) or (row := ir.constant_array(bias)).shape[-1:] != (row.size,):
        return None
    return _Projection(result, call.args[0], matrix, np.resize(row, matrix.shape[1]), check)


def _are_equal(first: Expr, second: Expr, rewriter: Rewriter) -> bool:
    """An exporter may flatten the input anew for each product."""
    calls = [rewriter.definition(x) for x in (first, second)]
    return first.same_as(second) or (
        all(ir.operator_name(call) == "reshape" for call in calls)
        and calls[0].args[0].same_as(calls[1].args[0])
        and ir.same_sizes(*(ir.known_info(call).shape for call in calls))
    )


def _merged(group: Sequence[_Projection], ends: Sequence[int], rewriter: Rewriter) -> Expr:
    builder = rewriter.builder_
    weights = ir.constant(np.concatenate([each.weights for each in group], axis=1))
    bias = np.concatenate([each.bias for each in group])
    result: Expr = builder.emit(relax.op.matmul(rewriter.current(group[0].data), weights))
    if bias.any():
        result = builder.emit(relax.op.add(result, ir.constant(bias)))

    def check(x: te.Tensor) -> te.Tensor:
        def element(*at: PrimExpr) -> PrimExpr:
            *others, value = (
                reporting_overflow(x(*at), each.check) if each.check else x(*at) for each in group
            )
            for other, end in reversed(list(zip(others, ends, strict=False))):
                value = te.if_then_else(at[-1] < end, other, value)
            return value

        return te.compute(x.shape, element, "check")

    return builder.emit_te(check, result) if any(each.check for each in group) else result
