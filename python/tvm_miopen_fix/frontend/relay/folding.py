"""Computes the nodes whose inputs are constants, since later nodes may need them as numbers."""

import contextlib
import math

import numpy as np
import tvm
from tvm import relay

from ...offload.folding_budget import FoldingBudget
from ...relay import arithmetic, half_precision
from ..node_limits import has_only_constants
from ..onnx.evaluation import evaluate
from ..onnx.limits import refuse_excess
from ..operators.tensor import Tensor
from .operation import RelayOperation

# NumPy computes these. For anything else TVM compiles a kernel, which takes far longer.
_MOVES = {"Concat", "ConstantOfShape", "Expand", "Tile", "Where"}
_ARITHMETIC = {"Add", "Cast", "Ceil", "Div", "Equal", "Floor", "Mul", "Neg", "Sub"}
_PLAIN_TYPES = {"bool", "float32", "int32", "int64"}
_STEPS_FOR_AN_ELEMENT = 16


def folded(op: RelayOperation, result: Tensor, budget: FoldingBudget) -> Tensor:
    """Returns a node's result as a constant, if it is empty or all inputs are constants."""
    if 0 in result.shape:
        return op.filled(result.shape, 0, result.dtype)
    if not has_only_constants(op) or op.op_type == "If":  # A branch has inputs of its own.
        return result
    if any(result.expr.same_as(x.expr) for x in _given(op)):
        return result
    if not budget.spend(_cost(op, result)):
        request = "computes too many elements from constants, with the nodes before it"
        refuse_excess(op.label, request, budget.total)
    if result.read:
        return result
    if _suits_numpy(op, result):
        with contextlib.suppress(ValueError):  # It lacks what only old exporters write.
            array = evaluate(op.op_type, [x.array for x in op.inputs], op.attributes, op.opset)
            return op.constant(np.reshape(array, list(map(int, result.shape))), result.dtype)
    with arithmetic.as_written():
        module = half_precision.widen(
            tvm.IRModule.from_expr(result.expr), tvm.target.Target("llvm")
        )
        return op.tensor(relay.transform.FoldConstantExpr(module["main"].body, tvm.IRModule()))


def _cost(op: RelayOperation, result: Tensor) -> int:
    """Returns the result's size, or more where each element is a long sum."""
    elements, *inputs = (math.prod(map(int, x.shape)) for x in (result, *_given(op)))
    if "Conv" in op.op_type:
        weight = _given(op)[3 if op.op_type == "QLinearConv" else 1]
        steps = elements * math.prod(map(int, weight.shape[1:]))
    elif any(name in op.op_type for name in ("Einsum", "Gemm", "MatMul")):
        steps = math.isqrt(elements * math.prod(sorted(inputs)[-2:]))
    else:  # The window of a pool or of LRN.
        steps = elements * math.prod(op.attribute("kernel_shape", [op.attribute("size", 1)]))
    return max(elements, steps // _STEPS_FOR_AN_ELEMENT)


def _given(op: RelayOperation) -> list[Tensor]:
    return [tensor for tensor in op.optional_inputs if tensor]


def _suits_numpy(op: RelayOperation, result: Tensor) -> bool:
    types = {x.dtype for x in (result, *_given(op))}
    if op.op_type in _MOVES:
        return "bfloat16" not in types
    return op.op_type in _ARITHMETIC and types <= _PLAIN_TYPES
