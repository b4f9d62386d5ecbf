"""Keeps Relay's algebra away from the values of tensors, in its graphs and in its kernels."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import tvm
from tvm import tir

from ..offload.device_math.folding import with_c_library
from ..offload.extremes import with_infinite_bounds
from ..offload.opaque_arithmetic import hide_values
from ..offload.stock_formulas import MENDS, SORTS, with_nan_last
from ..tvm_compat.types import IRModule, PrimExpr, Stmt, Target, TvmObject
from .stages import Transform, hook_stages

_EXTREMA = re.compile(r"max|min|nn\.(global_|adaptive_)?max_pool\dd")
# Their integers are counts, and hiding those makes compiling far slower.
_COUNTING = re.compile(r"vision\.(\w*non_max_suppression|get_valid_counts)")
# The first two regroup sums and products, and drop casts that round. A scale that is folded into
# weights can round them to zero, and saves nothing, since it is fused after the convolution anyway.
_ALGEBRA = ("SimplifyExpr", "SimplifyExprPostAlterOp", "FoldScaleAxis")

_ON_CPU = "llvm.FLowerIntrinsic"

_is_active = ContextVar("is_active", default=False)


def install() -> None:
    hook_stages(_folding_for)
    hook_stages(_transform_for)
    if tvm.ir.Op.get("tir.fmod").get_attr(_ON_CPU) is None:  # Constants are folded there.
        tvm.ir.register_op_attr("tir.fmod", _ON_CPU, _remainder_from_c)


def _remainder_from_c(call: PrimExpr) -> PrimExpr:
    name = "fmod" if call.dtype == "float64" else "fmodf"
    result: PrimExpr = tir.call_pure_extern(call.dtype, name, *call.args)
    return result


@contextmanager
def as_written() -> Iterator[None]:
    """Makes Relay compute what a graph says, also for the constants that it folds on the CPU."""
    context = tvm.transform.PassContext.current()
    others, token = list(context.instruments), _is_active.set(True)
    # Unlike a context of our own, an instrument leaves those of the caller in effect.
    context.override_instruments([*others, _SkipAlgebra()])
    try:
        yield
    finally:
        _is_active.reset(token)
        if not others:  # Otherwise it stays, idle: a change would reset the caller's timers.
            context.override_instruments([])


@tvm.instrument.pass_instrument
class _SkipAlgebra:
    """TVM does not ask about a pass that the caller names in `required_pass`."""

    def should_run(self, _mod: IRModule, info: TvmObject) -> bool:
        return not (_is_active.get() and info.name in _ALGEBRA)


def _folding_for(_op: TvmObject, _attrs: TvmObject, target: Target) -> Transform | None:
    return with_c_library if _is_active.get() and target.kind.name == "llvm" else None


def _transform_for(op: TvmObject, _attrs: TvmObject, target: Target) -> Transform | None:
    if target.kind.name != "rocm" and not _is_active.get():
        return None
    if _COUNTING.fullmatch(op.name):
        return lambda body: hide_values(body, integers=False)
    mend = with_nan_last if op.name in SORTS else MENDS.get(op.name, lambda body: body)
    return lambda body: _hidden(mend(body), is_extremum=bool(_EXTREMA.fullmatch(op.name)))


def _hidden(body: Stmt, is_extremum: bool) -> Stmt:
    def transform(part: Stmt) -> Stmt:
        return hide_values(with_infinite_bounds(part) if is_extremum else part)

    def transformed(expr: PrimExpr) -> PrimExpr:
        result: PrimExpr = transform(tir.Evaluate(expr)).value
        return result

    if not isinstance(body, tir.Evaluate) or not isinstance(total := body.value, tir.Reduce):
        return transform(body)
    join = total.combiner
    if not isinstance(join.result[0], tir.Min | tir.Max):
        return body  # Schedules look for a sum of plain products, to use special instructions.
    results, starts, terms = (
        list(map(transformed, part)) for part in (join.result, join.identity_element, total.source)
    )
    join = tir.CommReducer(join.lhs, join.rhs, results, starts)
    return tir.Evaluate(
        tir.Reduce(join, terms, total.axis, total.condition, total.value_index, total.init)
    )
