"""Softmax and log-softmax as one kernel, together with the scaling and masking before them."""

from functools import partial
from typing import Any

from tvm import te

from ...report import Decision, record
from .. import ir
from . import operators, tir


def own_softmax(call: Any, rewriter: ir.Rewriter) -> Any:
    """A rule for `ir.rewrite`."""
    name = ir.operator_name(call)
    if name not in ("nn.softmax", "nn.log_softmax"):
        return None
    data, axis = ir.tensor_info(call.args[0]), int(call.attrs.axis)
    if data is None or data.dtype not in ir.FLOAT_DTYPES or not data.shape:
        return None
    name = name.removeprefix("nn.")
    record(Decision(name, f"{data} along axis {axis}", own_kernel=True))
    compute = partial(_softmax, axis=axis, log=name == "log_softmax")
    operand = rewriter.current(call.args[0])
    return operators.call(rewriter, name, operators.FUSES_WITH_PRODUCERS, compute, operand)


def _softmax(data: te.Tensor, axis: int, log: bool) -> te.Tensor:
    rows = operators.Rows(data.shape, [axis])
    peak = rows.reduce("peak", lambda at, axes: te.max(operators.widened(data(*at)), axes))

    def shifted(at: Any) -> tir.Node:
        return operators.widened(data(*at)) - peak(*rows.row_of(at))

    total = rows.reduce("total", lambda at, axes: te.sum(te.exp(shifted(at)), axes))

    def element(*at: tir.Node) -> tir.Node:
        scale = total(*rows.row_of(at))
        result = shifted(at) - te.log(scale) if log else te.exp(shifted(at)) * (1 / scale)
        return result.astype(str(data.dtype))

    return te.compute(data.shape, element, name="softmax")
