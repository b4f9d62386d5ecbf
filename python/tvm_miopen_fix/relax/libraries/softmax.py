"""Turns Relax's softmax and log-softmax into calls of MIOpen, for `partition_for_miopen`."""

from dataclasses import replace

from tvm import relax

from ...offload.convolution import LOG_SOFTMAX_FUNCTION, SOFTMAX_FUNCTION, why_softmax_unsupported
from ...offload.report import Decision, record
from ...tvm_compat import ir
from ...tvm_compat.types import Expr
from ..rewriting import Rewriter

_FUNCTIONS = {"nn.softmax": SOFTMAX_FUNCTION, "nn.log_softmax": LOG_SOFTMAX_FUNCTION}


def offload_softmax(call: Expr, rewriter: Rewriter) -> Expr | None:
    name = ir.operator_name(call)
    if name not in _FUNCTIONS:
        return None
    data, axis = ir.tensor_info(call.args[0]), int(call.attrs.axis)
    unknown = "its shape or type is not known, even as symbols"
    reason = unknown if data is None else why_softmax_unsupported(data.dtype)
    record(Decision(name.removeprefix("nn."), f"{data or '?'} along axis {axis}", reason))
    if data is None or reason is not None:
        return None
    # MIOpen's float16 softmax would accumulate in float16.
    scores = _as_type(rewriter.current(call.args[0]), data.dtype, "float32")
    operands, wide = (scores, axis % len(data.shape)), replace(data, dtype="float32")
    result = relax.call_dps_packed(_FUNCTIONS[name], operands, wide.as_type())
    if name == "nn.log_softmax":  # MIOpen's passes over NaN. This adds 0, or NaN to such a row.
        peak = rewriter.builder_.emit(relax.op.max(scores, axis, keepdims=True))
        result = relax.op.add(result, relax.op.subtract(peak, peak))
    return _as_type(result, "float32", data.dtype)


def _as_type(tensor: Expr, dtype: str, wanted: str) -> Expr:
    return tensor if dtype == wanted else relax.op.astype(tensor, wanted)
