"""Converts the layers that Relay has operators for, but whose variants its importer gets wrong."""

from ....tvm_compat.releases import RELAY
from ...onnx.padding import explicit_padding, windows_from
from ...relay.operation import RelayOperation
from ..operation import Results
from ..registry import converts


@converts("Conv", "ConvTranspose", on=RELAY)
def _convolution(op: RelayOperation) -> Results:
    x, weights, transposed = op.input(0), op.input(1), op.op_type == "ConvTranspose"
    if x.rank not in (3, 4, 5):
        op.refuse(f"has {x.rank - 2} spatial axes. Export the model with 1, 2 or 3.")
    channels = weights.shape[0] if transposed else weights.shape[1] * op.attribute("group", 1)
    x = op.with_shape(x, [x.shape[0], channels, *x.shape[2:]])
    windows = windows_from(x.shape[2:], list(map(int, weights.shape[2:])), op.attributes)
    if any(window.stride < 1 for window in windows):
        op.refuse("has a stride of 0. Export the model again.")
    changes = explicit_padding(op.label, op.attributes, windows, transposed=transposed)
    # Relay's defaults do not suit every number of axes.
    defaults = {"strides": [1], "dilations": [1], "pads": [0, 0]}
    defaults |= {"output_padding": [0]} if transposed else {}
    stated = op.changed_attributes(changes)
    changes |= {k: v * len(windows) for k, v in defaults.items() if k not in stated}
    (result,) = op.convert_with_tvm(x, weights, **changes)
    need = "needs an input at least as large as its kernel"
    op.require(all(size >= 1 for size in result.shape[2:]), need)
    return op.apply("nn.bias_add", [result, op.input(2)]) if op.has(2) else result


@converts("LogSoftmax", on=RELAY)
def _log_softmax(op: RelayOperation) -> Results:
    """Relay's takes the logarithm of a softmax, which underflows."""
    return op.apply("nn.log_softmax", op.inputs, op.axis(-1, op.input(0).rank))


@converts("Softsign", on=RELAY)
def _softsign(op: RelayOperation) -> Results:
    """Relay's is for float32 only."""
    x = op.input(0)
    return x / (x.apply("abs") + 1)


@converts("GlobalAveragePool", "GlobalMaxPool", on=RELAY)
def _global_pool(op: RelayOperation) -> Results:
    x, axes = op.input(0), list(range(2, op.input(0).rank))
    reduction = "ReduceMax" if op.op_type == "GlobalMaxPool" else "ReduceMean"
    return op.call(reduction, x, axes=axes, noop_with_empty_axes=1)
