"""Turns Relax's matrix products into calls of rocBLAS."""

import logging

from tvm import relax

from ...offload.products import MATMUL_FUNCTION
from ...tvm_compat import ir
from ...tvm_compat.types import Expr, Size
from ..rewriting import Rewriter

_log = logging.getLogger(__name__)

# From the operands' type to those that the product may have.
_OUTPUT_DTYPES = {
    "float32": ("float32",),
    "float16": ("float16", "float32"),
    "bfloat16": ("bfloat16", "float32"),
}


def offload_matmul(call: Expr, rewriter: Rewriter) -> Expr | None:
    if ir.operator_name(call) != "matmul":
        return None
    a, b, output = (ir.tensor_info(expr) for expr in (*call.args, call))
    if a is None or b is None or output is None or min(len(a.shape), len(b.shape)) < 2:
        return None
    if a.dtype != b.dtype or output.dtype not in _OUTPUT_DTYPES.get(a.dtype, ()):
        return None
    if not (_has_regular_batch(a, output) and _has_regular_batch(b, output)):
        return None
    operands, transposed = zip(*(_untransposed(arg, rewriter) for arg in call.args), strict=True)
    _log.info("matmul %s * %s: on rocBLAS", a, b)
    return relax.call_dps_packed(MATMUL_FUNCTION, (*operands, *transposed), output.as_type())


def _has_regular_batch(operand: ir.TensorInfo, output: ir.TensorInfo) -> bool:
    """rocBLAS steps through a batch with one stride: an operand has every matrix, or only one."""

    def sizes(tensor: ir.TensorInfo) -> list[Size]:
        return [size for size in tensor.shape[:-2] if not ir.is_one(size)]

    return not sizes(operand) or ir.same_sizes(sizes(operand), sizes(output))


def _untransposed(operand: Expr, rewriter: Rewriter) -> tuple[Expr, int]:
    """Looks through a swap of the last two axes, which rocBLAS does for nothing."""
    source, info = rewriter.definition(operand), ir.tensor_info(operand)
    # Only what the block computes itself is sure to be in scope together with its own operand.
    if (
        info
        and isinstance(operand, relax.DataflowVar)
        and ir.operator_name(source) == "permute_dims"
    ):
        rank = len(info.shape)
        if ir.permutation(source, rank) == [*range(rank - 2), rank - 1, rank - 2]:
            return rewriter.current(source.args[0]), 1
    return rewriter.current(operand), 0
