"""Converts the operators that make a tensor from sizes or constants, or by repeating one."""

import math

import numpy as np

from ....tvm_compat.releases import RELAY
from ...onnx.evaluation import evaluate
from ...relay.operation import DEPENDS_ON_DATA, RelayOperation
from ..operation import Results
from ..registry import converts
from ..scalars import real_type


@converts("Constant", on=RELAY)
def _literal(op: RelayOperation) -> Results:
    return op.constant(evaluate(op.op_type, [], op.attributes, op.opset))


@converts("Shape", on=RELAY)
def _shape(op: RelayOperation) -> Results:
    return op.vector(op.input(0).shape[op.attribute("start", 0) : op.attributes.get("end")])


@converts("Size", on=RELAY)
def _size(op: RelayOperation) -> Results:
    return op.constant(math.prod(map(int, op.input(0).shape)), "int64")


@converts("ConstantOfShape", on=RELAY)
def _constant_of_shape(op: RelayOperation) -> Results:
    value = op.attribute("value", np.zeros(1, np.float32)).reshape(())
    return op.apply("broadcast_to", [op.constant(value)], op.sizes(0))


@converts("Range", on=RELAY)
def _range(op: RelayOperation) -> Results:
    arrays = [array for x in op.inputs if (array := x.array) is not None]
    if len(arrays) < op.input_count:
        op.refuse(DEPENDS_ON_DATA)
    (start, limit, step), dtype = (array.item() for array in arrays), op.input(0).dtype
    op.require(step != 0, "needs a step that is not 0")
    count = -((start - limit) // step) if "int" in dtype else math.ceil((limit - start) / step)
    steps = np.arange(max(count, 0), dtype="int64" if "int" in dtype else real_type(dtype))
    return op.constant(start + steps * step, dtype)


@converts("Expand", on=RELAY)
def _expand(op: RelayOperation) -> Results:
    x = op.input(0)
    shape = np.broadcast_shapes(tuple(map(int, x.shape)), tuple(map(int, op.sizes(1))))
    return x if shape == x.shape else op.apply("broadcast_to", [x], shape)


@converts("Tile", on=RELAY)
def _tile(op: RelayOperation) -> Results:
    x, repeats = op.input(0), op.sizes(1)
    op.require(len(repeats) == x.rank, "needs one repeat count for each axis")
    if 0 in repeats:
        return op.filled([n * size for n, size in zip(repeats, x.shape, strict=True)], 0, x.dtype)
    return x if set(repeats) <= {1} else op.apply("tile", [x], repeats)
