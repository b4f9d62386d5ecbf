"""Keeps Relay's algebra away from the values of tensors, in its graphs and in its kernels."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import tvm
from tvm import tir

from ..offload.extremes import with_infinite_bounds
from ..offload.opaque_arithmetic import hide_values
from ..tvm_compat.types import IRModule, PrimExpr, Stmt, Target, TvmObject
from .half_precision import has_half_precision
from .stages import Transform, hook_stages

_EXTREMA = re.compile(r"max|min|nn\.(global_|adaptive_)?max_pool\dd")
# These regroup sums and products, and drop casts that round.
_REGROUPING = ("SimplifyExpr", "SimplifyExprPostAlterOp")
# A scale that is folded into weights of half precision can round them to zero.
_FOLDING_SCALES = ("BackwardFoldScaleAxis", "ForwardFoldScaleAxis")

_is_active = ContextVar("is_active", default=False)


def install() -> None:
    hook_stages(_transform_for)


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
    def should_run(self, mod: IRModule, info: TvmObject) -> bool:
        if not _is_active.get():
            return True
        if info.name in _FOLDING_SCALES:
            return not has_half_precision(mod)
        return info.name not in _REGROUPING


def _transform_for(op: TvmObject, _attrs: TvmObject, target: Target) -> Transform | None:
    if target.kind.name != "rocm" and not _is_active.get():
        return None
    return partial(_hidden, is_extremum=bool(_EXTREMA.fullmatch(op.name)))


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
