"""Computes the nodes whose inputs are constants, since later nodes may need them as numbers."""

import contextlib

import numpy as np
import tvm
from tvm import relay

from ..onnx.evaluation import evaluate
from ..operators.tensor import Tensor
from .operation import RelayOperation

# The arithmetic of shapes. For anything else TVM compiles a kernel, which takes far longer.
_EVALUATED = {
    *("Add", "Cast", "Ceil", "Concat", "ConstantOfShape", "Div", "Equal", "Expand", "Floor"),
    *("Mul", "Neg", "Sub", "Tile", "Where"),
}
_PLAIN_TYPES = {"bool", "float32", "int32", "int64"}


def folded(op: RelayOperation, result: Tensor) -> Tensor:
    """Returns a node's result as a constant, if it is empty or all inputs are constants."""
    if result.read:
        return result
    if 0 in result.shape:
        return op.filled(result.shape, 0, result.dtype)
    given = [value for value in op.given if value]
    if not all(isinstance(value, Tensor) and value.read for value in given):
        return result
    if op.op_type in _EVALUATED and {x.dtype for x in (result, *op.inputs)} <= _PLAIN_TYPES:
        with contextlib.suppress(ValueError):  # It lacks what only old exporters write.
            array = evaluate(op.op_type, [x.array for x in op.inputs], op.attributes, op.opset)
            return op.constant(np.reshape(array, list(map(int, result.shape))), result.dtype)
    return op.tensor(relay.transform.FoldConstantExpr(result.expr, tvm.IRModule()))
