"""Converts the checks that `--fp16` adds to a model."""

from ...offload.checks import reporting_overflow
from ...tvm_compat.releases import RELAX, RELAY
from ..onnx.fp16.overflow import CHECK
from ..onnx.own_operators import DOMAIN
from .operation import Operation, Results
from .registry import converts
from .tensor import Tensor


@converts(CHECK, domain=DOMAIN, on=RELAX)
def _check(op: Operation) -> Results:
    return op.input(0).map(lambda value: reporting_overflow(value, op.attribute("text")))


@converts(CHECK, domain=DOMAIN, on=RELAY)
def _check_on_relay(op: Operation) -> Results:
    """Relay fuses only what is elementwise with a convolution, and `map` is injective to it."""
    from ...relay.custom_operators import checking_call

    x, text = op.input(0), op.attribute("text")
    checked = checking_call(x.expr, lambda value, *_: reporting_overflow(value, text))
    return Tensor(op, checked, x.shape, x.dtype)
