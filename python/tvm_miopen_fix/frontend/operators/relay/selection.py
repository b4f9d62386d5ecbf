"""Converts the operators that find elements."""

from ....relay.positions import position_of
from ....tvm_compat.releases import RELAY
from ...onnx.evaluation import evaluate
from ...relay.operation import DEPENDS_ON_DATA, RelayOperation
from ..operation import Results
from ..registry import converts
from ..tensor import replaced


@converts("ArgMax", "ArgMin", on=RELAY)
def _position_of_extremum(op: RelayOperation) -> Results:
    x = op.input(0)
    axis = op.axis(0, x.rank)
    op.require(x.shape[axis] > 0, "needs at least one value on its axis")
    sizes = replaced([1] * x.rank, axis, int(x.shape[axis]))
    keep, last = bool(op.attribute("keepdims", 1)), bool(op.attribute("select_last_index", 0))
    extremum = op.op_type.removeprefix("Arg").lower()
    found = position_of(extremum, x.widened().expr, sizes, [axis], keep=keep, last=last)
    return op.tensor(found).astype("int64")


@converts("Hardmax", on=RELAY)
def _hardmax(op: RelayOperation) -> Results:
    x = op.input(0)
    axis = op.axis(-1, x.rank)
    found = op.call("ArgMax", x, axis=axis, keepdims=0)
    values = op.constant([0, 1], x.dtype)
    return op.call("OneHot", found, op.vector([x.shape[axis]]), values, axis=axis)


@converts("Compress", "NonMaxSuppression", "NonZero", "Unique", on=RELAY)
def _only_of_constants(op: RelayOperation) -> Results:
    """The graph executor cannot have sizes that depend on data."""
    inputs = op.optional_inputs
    if any(op.wanted[1:]) or any(tensor and tensor.read is None for tensor in inputs):
        op.refuse(DEPENDS_ON_DATA)
    arrays = [tensor.array if tensor else None for tensor in inputs]
    return op.constant(evaluate(op.op_type, arrays, op.attributes, op.opset))
