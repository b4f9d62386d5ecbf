"""Computes ahead, for Relay, the small tensors that exporters spell out as graphs.

PyTorch writes the constant pads of one `F.pad` as eight operators, and Relay needs them as numbers.
"""

import math

import numpy as np
import onnx_ir as ir

from ...support.arrays import Array
from ..onnx.evaluation import evaluate
from ..onnx.graph import (
    LARGEST_SHAPE_TENSOR,
    add_constant,
    attributes_of,
    constant_of,
    nodes_of,
    opset_of,
    shape_of,
)

# The arithmetic of shapes. Anything else is left to TVM.
_FOLDED = (
    *("Add", "Cast", "Ceil", "Concat", "ConstantOfShape", "Div", "Equal", "Floor", "Gather"),
    *("Identity", "Mul", "Neg", "Reshape", "Shape", "Slice", "Squeeze", "Sub", "Transpose"),
    *("Unsqueeze", "Where"),
)
_PLAIN_TYPES = (ir.DataType.BOOL, ir.DataType.FLOAT, ir.DataType.INT32, ir.DataType.INT64)


def fold_constants(model: ir.Model) -> bool:
    """Needs the graph's inferred shapes. Tells whether anything was folded."""
    folded = False
    for node in list(nodes_of(model.graph, *_FOLDED)):
        result = node.outputs[0]
        if result.is_graph_output() or not _is_small(result):
            continue
        if (operands := _operands(node)) is not None and node.graph is not None:
            array = evaluate(node.op_type, operands, attributes_of(node), opset_of(model))
            result.replace_all_uses_with(add_constant(node.graph, str(result.name), array))
            node.graph.remove(node, safe=True)
            folded = True
    return folded


def _operands(node: ir.Node) -> list[Array | None] | None:
    if node.op_type == "Shape" and (sizes := _fixed_sizes(node.inputs[0])) is not None:
        return [np.broadcast_to(np.float32(0), sizes)]
    given = [value for value in node.inputs if value is not None]
    if all(_is_small(value) and constant_of(value) is not None for value in given):
        return [constant_of(value) for value in node.inputs]
    return None


def _fixed_sizes(value: ir.Value | None) -> list[int] | None:
    shape = shape_of(value)
    sizes = [size for size in shape or () if isinstance(size, int)]
    return sizes if shape is not None and len(sizes) == len(shape) else None


def _is_small(value: ir.Value) -> bool:
    sizes = _fixed_sizes(value)
    is_small = sizes is not None and math.prod(sizes) <= LARGEST_SHAPE_TENSOR
    return is_small and value.dtype in _PLAIN_TYPES
