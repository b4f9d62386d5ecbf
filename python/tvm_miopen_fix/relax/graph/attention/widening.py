"""Computes the scores of attention in float32 where it is not fused, since they overflow."""

import itertools

from tvm import relax

from ....offload.widening import HALF_DTYPES
from ....tvm_compat import ir
from ....tvm_compat.types import Expr
from ...rewriting import Rewriter
from .calls import is_float_cast
from .scores import path_to_product


def widen_scores(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`, which takes a softmax with all that leads to it from a product."""
    if ir.operator_name(call) != "nn.softmax":
        return None
    if (path := path_to_product(call.args[0], rewriter)) is None:
        return None
    product, *steps = map(rewriter.definition, path)
    # A product with weights is a classifier, whose results are of a usual size.
    if any(ir.is_constant(rewriter.current(operand)) for operand in product.args):
        return None
    is_half = ir.known_info(product).dtype in HALF_DTYPES
    if not is_half or "call_tir" in map(ir.operator_name, steps):
        return None

    def widened(operand: Expr) -> Expr:
        info, current = ir.tensor_info(operand), rewriter.current(operand)
        return (
            relax.op.astype(current, "float32") if info and info.dtype in HALF_DTYPES else current
        )

    emit = rewriter.builder_.emit
    scores = emit(relax.op.matmul(*map(rewriter.current, product.args), out_dtype="float32"))
    for (before, tensor), step in zip(itertools.pairwise(path), steps, strict=True):
        if not is_float_cast(tensor, rewriter):
            operands = [scores if x.same_as(before) else widened(x) for x in step.args]
            scores = emit(relax.Call(step.op, operands, step.attrs))
    weights = emit(relax.op.nn.softmax(scores, int(call.attrs.axis)))
    return relax.op.astype(weights, ir.known_info(call).dtype)
