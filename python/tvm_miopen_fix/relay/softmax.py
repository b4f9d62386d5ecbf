"""Softmax and log-softmax."""

from collections.abc import Callable, Sequence
from functools import partial

from tvm import te, topi
from tvm.contrib import miopen

from ..offload.convolution import why_softmax_unsupported
from ..offload.report import Decision, record
from ..offload.widening import HALF_DTYPES
from ..tvm_compat.types import Expr, TvmObject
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
        if data.dtype not in HALF_DTYPES:
            return softmax(data, int(attrs.axis))
        # MIOpen's float16 softmax would accumulate in float16.
        return topi.cast(softmax(topi.cast(data, "float32"), int(attrs.axis)), data.dtype)

    return single_strategy(f"{operator}.{'miopen' if on_miopen else 'rocm'}", compute)
