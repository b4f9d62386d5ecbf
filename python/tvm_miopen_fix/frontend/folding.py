"""Computes ahead the small tensors that exporters spell out as graphs.

PyTorch writes the constant pads of one `F.pad` as eight operators, and TVM needs them as numbers.
"""

import math

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from ..interface import Array, Dimension
from .graph import DEFAULT_DOMAINS, LARGEST_SHAPE_TENSOR, constant_tensors, known_shapes

# The arithmetic of shapes. Anything else is left to TVM.
_FOLDED = {
    *("Add", "Cast", "Ceil", "Concat", "ConstantOfShape", "Div", "Equal", "Floor", "Gather"),
    *("Identity", "Mul", "Neg", "Reshape", "Shape", "Slice", "Squeeze", "Sub", "Transpose"),
    *("Unsqueeze", "Where"),
}
_PLAIN_TYPES = (onnx.TensorProto.BOOL, onnx.TensorProto.FLOAT, onnx.TensorProto.INT64)


def fold_constants(graph: onnx.GraphProto, opset: int) -> bool:
    """Needs the graph's inferred shapes. Tells whether anything was folded."""
    shapes = known_shapes(graph)
    values = {
        name: numpy_helper.to_array(tensor)
        for name, tensor in constant_tensors(graph).items()
        if _is_small(tuple(tensor.dims)) and tensor.data_type in _PLAIN_TYPES
    }
    outputs = {value.name for value in graph.output}
    folded = []
    for index, node in enumerate(graph.node):
        if node.op_type not in _FOLDED or node.domain not in DEFAULT_DOMAINS:
            continue
        result = node.output[0]
        if result in outputs or not _is_small(shapes.get(result)):
            continue
        operands = _operands(node, values, shapes.get(node.input[0]))
        if operands is not None:
            (value,) = ReferenceEvaluator(node, opsets={"": opset}).run(None, operands)
            value = np.asarray(value)
            if value.dtype in (np.bool_, np.float32, np.int64):
                values[result] = value
                graph.initializer.append(numpy_helper.from_array(value, result))
                folded.append(index)
    for index in reversed(folded):
        del graph.node[index]
    return bool(folded)


def _operands(
    node: onnx.NodeProto, values: dict[str, Array], first_shape: tuple[Dimension, ...] | None
) -> dict[str, Array] | None:
    if node.op_type == "Shape" and (sizes := _fixed_sizes(first_shape)) is not None:
        return {node.input[0]: np.broadcast_to(np.float32(0), sizes)}
    names = [name for name in node.input if name]
    return {name: values[name] for name in names} if values.keys() >= set(names) else None


def _fixed_sizes(shape: tuple[Dimension, ...] | None) -> list[int] | None:
    sizes = [size for size in shape or () if isinstance(size, int)]
    return sizes if shape is not None and len(sizes) == len(shape) else None


def _is_small(shape: tuple[Dimension, ...] | None) -> bool:
    sizes = _fixed_sizes(shape)
    return sizes is not None and math.prod(sizes) <= LARGEST_SHAPE_TENSOR
