"""Converters for Relay alone: its own with corrections, where ours are for Relax alone."""

from tvm import relay

from ...tvm_compat.releases import RELAY
from ..relay.operation import DEPENDS_ON_DATA
from .gathering import coordinate_count
from .indices import checked_indices
from .operation import Operation, Results
from .pooling import unpooled_shape
from .registry import converts
from .scalars import from_either_end
from .tensor import Tensor, replaced


def _scattered(op: Operation, *inputs: Tensor) -> Results:
    """Relay knows the reduction "none" only as the default."""
    reduction = op.attribute("reduction", "none")
    return op.convert_with_tvm(*inputs, reduction=None if reduction == "none" else reduction)


@converts("ScatterND", on=RELAY)
def _scatter_nd(op: Operation) -> Results:
    """Relay's writes before the tensor for a negative index."""
    data, indices, updates = op.inputs
    sizes = data.shape[: coordinate_count(op, indices, data.rank)]
    indices = checked_indices(op, data, indices, range(len(sizes)))
    wrapped = op.compute(
        indices.shape,
        lambda index, given, limits: from_either_end(given(*index), limits(index[-1])),
        indices,
        op.constant(sizes, "int64"),
    )
    return _scattered(op, data, wrapped, updates)


@converts("ScatterElements", on=RELAY)
def _scatter_elements(op: Operation) -> Results:
    data, indices, updates = op.inputs
    return _scattered(
        op, data, checked_indices(op, data, indices, [op.axis(0, data.rank)]), updates
    )


@converts("MaxUnpool", on=RELAY)
def _max_unpool(op: Operation) -> Results:
    """Relay's takes the pads in the wrong order."""
    return op.convert_with_tvm(op.input(0), op.input(1), op.constant(unpooled_shape(op), "int64"))


@converts("TopK", on=RELAY)
def _top_k(op: Operation) -> Results:
    """Relay's fails for the smallest values."""
    x, (count,) = op.input(0), op.sizes(1)
    axis = op.axis(-1, x.rank)
    op.require(count <= x.shape[axis], "needs at least k values on its axis")
    found = relay.topk(x.expr, count, axis, "both", not op.attribute("largest", 1), "int64")
    shape = replaced(x.shape, axis, count)
    return [Tensor(op, found[0], shape, x.dtype), Tensor(op, found[1], shape, "int64")]


@converts("ArgMax", "ArgMin", on=RELAY)
def _position_of_extremum(op: Operation) -> Results:
    """Relay's gives -1 for a row that is masked with the end of its type's range."""
    x = op.input(0)
    (found,) = op.convert_with_tvm(x)
    of_equals = x.shape[op.axis(0, x.rank)] - 1 if op.attribute("select_last_index", 0) else 0
    return found.where(found > -1, int(of_equals))


@converts("Compress", "NonMaxSuppression", "NonZero", "Unique", on=RELAY)
def _only_of_constants(op: Operation) -> Results:
    """The graph executor cannot have sizes that depend on data."""
    inputs = op.optional_inputs
    if op.wants(1) or any(tensor and tensor.array is None for tensor in inputs):
        op.refuse(DEPENDS_ON_DATA)
    return op.convert_with_tvm(*inputs)


@converts("GRU", "LSTM", "RNN", on=RELAY)
def _recurrent(op: Operation) -> Results:
    """Relay's ignores some options, and the lengths of the sequences."""
    inputs = op.optional_inputs
    ignored = [name for name in ("clip", "input_forget") if op.attribute(name, 0)]
    if lengths := op.optional(4):
        fixed = lengths.array
        if fixed is not None and (fixed == op.input(0).shape[op.attribute("layout", 0)]).all():
            inputs[4] = None
        else:
            ignored.append("sequence_lens")
    if ignored:
        op.refuse(f"has {ignored[0]}, which this TVM version gets wrong. Use TVM 0.25 or later.")
    return op.convert_with_tvm(*inputs)
