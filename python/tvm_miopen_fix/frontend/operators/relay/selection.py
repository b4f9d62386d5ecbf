"""Converts the operators that find elements."""

from ....tvm_compat.releases import RELAY
from ...onnx.evaluation import evaluate
from ...relay.operation import DEPENDS_ON_DATA, RelayOperation
from ..operation import Results
from ..registry import converts


@converts("ArgMax", "ArgMin", on=RELAY)
def _position_of_extremum(op: RelayOperation) -> Results:
    """Relay's gives -1 for a row that is masked with the end of its type's range."""
    x = op.input(0)
    (found,) = op.convert_with_tvm(x)
    of_equals = x.shape[op.axis(0, x.rank)] - 1 if op.attribute("select_last_index", 0) else 0
    return found.where(found > -1, int(of_equals))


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
