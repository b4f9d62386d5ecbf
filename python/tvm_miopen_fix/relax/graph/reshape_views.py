"""Replaces the kernels that only reshape a tensor with views of it."""

import tvm
from tvm import relax, tirx

from ...tvm_compat import ir
from ...tvm_compat.types import Expr, IRModule, PrimFunc
from ..rewriting import Rewriter, rewrite, run_passes
from .hiding import run_with_stand_ins
from .shapes import REGROUPS


def reshapes_as_views(mod: IRModule) -> IRModule:
    """Runs TVM's pass for this, on the kernels that its analysis can read."""
    mod = rewrite(mod, _regrouping_as_view)
    others = {
        name: function.with_body(tirx.Evaluate(0))
        for name, function in mod.functions_items()
        if isinstance(function, tirx.PrimFunc) and not _is_reshape(function)
    }
    mod = run_with_stand_ins(mod, relax.transform.RewriteDataflowReshape(), others)
    return run_passes(mod, [relax.transform.DeadCodeElimination()])


def _regrouping_as_view(call: Expr, rewriter: Rewriter) -> Expr | None:
    if ir.operator_name(call) != "call_tir" or REGROUPS not in rewriter.kernel(call).attrs:
        return None
    shape = relax.ShapeExpr(ir.known_info(call).shape)
    return relax.op.reshape(rewriter.current(call.args[1].fields[0]), shape)


def _is_reshape(kernel: PrimFunc) -> bool:
    try:
        return bool(relax.analysis.has_reshape_pattern(kernel))
    except (tvm.error.InternalError, ValueError):
        # It cannot divide some products of symbolic sizes, or count past 32 bits.
        return False  # A copy is always right.
