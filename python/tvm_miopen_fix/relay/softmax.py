"""Softmax and log-softmax."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tvm import topi
from tvm.contrib import miopen

from ..convolution import why_softmax_unsupported
from ..report import Decision, record
from .hooks import describe, hook_legalize, hook_strategy, single_strategy


def install() -> None:
    for operator in ("softmax", "log_softmax"):
        hook_legalize(operator, partial(_report, operator))
        hook_strategy(operator, partial(_choose, operator))


def _report(operator: str, attrs: Any, _inputs: Any, types: Any) -> None:
    description = f"{describe(types[0])}, axis {attrs.axis}"
    record(Decision(operator, description, why_softmax_unsupported(types[0].dtype)))


def _choose(
    operator: str, attrs: Any, inputs: Any, _out_type: Any, _tvm_kernels: Callable[[], Any]
) -> Any:
    if why_softmax_unsupported(inputs[0].dtype):
        return single_strategy(
            f"{operator}.rocm", lambda tensors: _plain(operator, tensors[0], int(attrs.axis))
        )
    call_miopen = getattr(miopen, operator)
    return single_strategy(
        f"{operator}.miopen", lambda tensors: call_miopen(tensors[0], attrs.axis)
    )


def _plain(operator: str, data: Any, axis: int) -> Any:
    """TVM's own GPU schedule reduces across threads, which does not compile for bfloat16."""
    wide = topi.cast(data, "float32") if data.dtype == "bfloat16" else data
    return topi.cast(getattr(topi.nn, operator)(wide, axis), data.dtype)
