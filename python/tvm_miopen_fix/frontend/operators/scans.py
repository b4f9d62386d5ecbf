"""Running sums and products."""

from .operation import Operation, Results
from .registry import converts
from .tensor import Tensor


def running_count(op: Operation, counts: Tensor) -> Tensor:
    return op.apply("cumsum", [counts.astype("int32")], axis=0)


@converts("CumSum", "CumProd")
def _cumulative(op: Operation) -> Results:
    axis = op.checked_axis(op.required_constant(1, "axis").item(), op.input(0).rank)

    def in_order(x: Tensor) -> Tensor:
        return op.apply("flip", [x], axis) if op.attribute("reverse", 0) else x

    options = {"axis": axis, "exclusive": bool(op.attribute("exclusive", 0))}
    return in_order(op.apply(op.op_type.lower(), [in_order(op.input(0))], **options))
