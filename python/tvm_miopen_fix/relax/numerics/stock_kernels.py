"""Gives operators TVM's own kernels, with the formulas in them mended."""

from collections.abc import Callable
from functools import partial

from tvm import tirx
from tvm.relax.backend.rocm import pipeline as stock

from ...offload.extremes import with_infinite_bounds
from ...offload.stock_formulas import MENDS, with_nan_last
from ...tvm_compat import ir
from ...tvm_compat.types import Expr, IRModule, Pass, Stmt, Target
from ..rewriting import Rewriter, named

_SORTS = "DispatchSortScan"


def legalize_mended(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`."""
    mend, result = _mend_for(call), ir.tensor_info(call)
    if mend is None or result is None or "float" not in result.dtype:
        return None
    builder = rewriter.builder_
    current = builder.normalize(rewriter.visit_expr_post_order(call))
    legalized: Expr = call.op.get_attr("FLegalize")(builder, current)
    kernel = builder.get()[legalized.args[0]]
    builder.update_func(legalized.args[0], kernel.with_body(mend(kernel.body)))
    return legalized


def _mend_for(call: Expr) -> Callable[[Stmt], Stmt] | None:
    name = ir.operator_name(call) or ""
    if name.startswith("scatter") and call.attrs.reduction not in ("max", "min"):
        return None
    return with_infinite_bounds if name.startswith("nn.max_pool") else MENDS.get(name)


def dispatch_passes(target: Target) -> list[Pass]:
    """Returns TVM's library dispatch, in whose sorts and searches NaN is the largest value."""
    return [
        named(_SORTS, partial(_with_nan_last, step)) if step.info.name == _SORTS else step
        for step in stock.library_dispatch_passes(target)
    ]


def _with_nan_last(dispatch: Pass, mod: IRModule) -> IRModule:
    known = {name.name_hint for name in mod.get_global_vars()}
    mod = dispatch(mod).clone()
    for name, kernel in mod.functions_items():
        if name.name_hint not in known and isinstance(kernel, tirx.PrimFunc):
            mod[name] = kernel.with_body(with_nan_last(kernel.body))
    return mod
