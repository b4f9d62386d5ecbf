"""Softmax and log-softmax."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from tvm import te, topi
from tvm.contrib import miopen

from ..offload.convolution import why_softmax_unsupported
from ..offload.extremes import largest_of
from ..offload.report import Decision, record
from ..offload.widening import HALF_DTYPES
from ..tvm_compat.types import Expr, PrimExpr, TvmObject
from .hooks import Strategy, Tensors, Types, describe, hook_legalize, hook_strategy, single_strategy


def install() -> None:
    for operator in ("softmax", "log_softmax"):
        hook_legalize(operator, partial(_report, operator))
        hook_strategy(operator, partial(_choose, operator))


def _report(operator: str, attrs: TvmObject, _inputs: Sequence[Expr], types: Types) -> None:
    description = f"{describe(types[0])}, axis {attrs.axis}"
    record(Decision(operator, description, why_softmax_unsupported(types[0].dtype)))


def _choose(
    operator: str,
    attrs: TvmObject,
    inputs: Tensors,
    _out_type: TvmObject,
    _tvm_kernels: Callable[[], Strategy],
) -> Strategy:
    on_miopen = why_softmax_unsupported(inputs[0].dtype) is None
    # TVM's own GPU schedule reduces across threads, which does not compile for every type.
    softmax: Callable[..., te.Tensor] = getattr(miopen if on_miopen else topi.nn, operator)

    def compute(tensors: Tensors) -> te.Tensor:
        (data,) = tensors
        axis, is_half = int(attrs.axis) % len(data.shape), data.dtype in HALF_DTYPES
        # MIOpen's float16 softmax would accumulate in float16.
        scores = topi.cast(data, "float32") if is_half else data
        result = softmax(scores, axis)
        if on_miopen and operator == "log_softmax":
            result = _with_undefined_rows(result, scores, axis)
        return topi.cast(result, data.dtype) if is_half else result

    return single_strategy(f"{operator}.{'miopen' if on_miopen else 'rocm'}", compute)


def _with_undefined_rows(result: te.Tensor, x: te.Tensor, axis: int) -> te.Tensor:
    """MIOpen's logarithm passes over NaN. A row whose maximum is not finite must be all NaN."""
    step = te.reduce_axis((0, x.shape[axis]), "step")
    rows = [*x.shape[:axis], *x.shape[axis + 1 :]]
    peak = te.compute(rows, lambda *at: largest_of(x(*at[:axis], step, *at[axis:]), [step]), "peak")

    def element(*at: PrimExpr) -> PrimExpr:
        is_finite = te.abs(peak(*at[:axis], *at[axis + 1 :])) < math.inf
        return te.if_then_else(is_finite, result(*at), te.const(math.nan, x.dtype))

    return te.compute(x.shape, element, "defined", "injective")
