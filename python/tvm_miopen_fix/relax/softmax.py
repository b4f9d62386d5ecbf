"""Turns Relax's softmax and log-softmax into calls of MIOpen."""

from typing import Any

from tvm import relax

from ..convolution import LOG_SOFTMAX_FUNCTION, SOFTMAX_FUNCTION, why_softmax_unsupported
from ..report import Decision, record
from . import ir

_FUNCTIONS = {"nn.softmax": SOFTMAX_FUNCTION, "nn.log_softmax": LOG_SOFTMAX_FUNCTION}


def offload_softmax(call: Any, rewriter: ir.Rewriter) -> Any:
    name = ir.operator_name(call)
    if name not in _FUNCTIONS:
        return None
    data, axis = ir.tensor_info(call.args[0]), int(call.attrs.axis)
    unknown = "its shape or type is not known, even as symbols"
    reason = unknown if data is None else why_softmax_unsupported(data.dtype)
    record(Decision(name.removeprefix("nn."), f"{data or '?'} along axis {axis}", reason))
    if data is None or reason is not None:
        return None
    operands = (rewriter.current(call.args[0]), axis % len(data.shape))
    return relax.call_dps_packed(_FUNCTIONS[name], operands, data.as_type())
