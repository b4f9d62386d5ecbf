"""Softmax and log-softmax as one kernel, together with the scaling and masking before them."""

from collections.abc import Sequence
from functools import partial

from tvm import te, tirx

from ...offload.opaque_arithmetic import quick_max
from ...offload.report import Decision, record
from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, PrimExpr
from ..numerics.widening.calls import call_in_float32
from ..rewriting import Rewriter
from .rows import Rows

_KEEP_PRODUCTS = ("astype", "expand_dims", "negative", "permute_dims", "reshape", "squeeze")


def own_softmax(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`."""
    name = ir.operator_name(call)
    if name not in ("nn.softmax", "nn.log_softmax"):
        return None
    data, axis = ir.tensor_info(call.args[0]), int(call.attrs.axis)
    if data is None or data.dtype not in ir.FLOAT_DTYPES or not data.shape:
        return None
    name = name.removeprefix("nn.")
    record(Decision(name, f"{data} along axis {axis}", own_kernel=True))
    scaled = _is_product(call.args[0], rewriter)
    compute = partial(_softmax, axis=axis, log=name == "log_softmax", scaled=scaled)
    operand = rewriter.current(call.args[0])
    return call_in_float32(rewriter, name, compute, [operand], data.dtype, ir.FUSES_WITH_PRODUCERS)


def _is_product(expr: Expr, rewriter: Rewriter) -> bool:
    value = rewriter.definition(expr)
    name = ir.operator_name(value)
    return name == "multiply" or (name in _KEEP_PRODUCTS and _is_product(value.args[0], rewriter))


def _softmax(data: te.Tensor, axis: int, log: bool, scaled: bool) -> te.Tensor:
    rows = Rows(data.shape, [axis])
    largest = te.comm_reducer(quick_max, tirx.min_value)  # NaN spreads through the total.
    peak = rows.reduce("peak", lambda at, axes: largest(data(*at), axes))

    def shifted(at: Sequence[PrimExpr]) -> PrimExpr:
        score = data(*at)
        highest: PrimExpr = peak(*rows.row_of(at))
        if not scaled:
            return score - highest
        # LLVM fuses the product with the subtraction, and so skips the rounding that the peak has
        # had. In a row that is all masked, that overflows `exp`. An infinite peak still gives NaN.
        dtype = tir.dtype_of(score)
        is_peak = tirx.EQ(score, tirx.min(highest, tirx.max_value(dtype)))
        return tirx.Select(is_peak, tirx.const(0, dtype), score - highest)

    total = rows.reduce("total", lambda at, axes: te.sum(te.exp(shifted(at)), axes))

    def element(*at: PrimExpr) -> PrimExpr:
        scale = total(*rows.row_of(at))
        return shifted(at) - te.log(scale) if log else te.exp(shifted(at)) * (1 / scale)

    return te.compute(data.shape, element, name="softmax")
