"""Small questions and edits on ONNX graphs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx import numpy_helper

from ...library.signature import Dimension, TensorSpec
from ...support.arrays import Array

LARGEST_SHAPE_TENSOR = 1024  # Anything larger is taken for weights.
ADDED = "added"  # A key in the `meta` of the nodes that the user's model does not have.
BROADCASTING = {
    *("Add", "And", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Equal", "Greater"),
    *("GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mod", "Mul", "Or", "Pow"),
    *("PRelu", "Sub", "Sum", "Where", "Xor"),
}


def opset_of(model: ir.Model) -> int:
    return model.opset_imports.get("", 1)


def nodes_of(graph: ir.Graph, *operators: str) -> Iterator[ir.Node]:
    """The nodes of these standard operators in the order they run, in branches and loops too."""
    return (node for node in graph.all_nodes() if node.op_type in operators and not node.domain)


def label(node: ir.Node) -> str:
    """The node as messages name it."""
    return f"{node.op_type} {name_of(node)!r}"


def name_of(node: ir.Node) -> str:
    return node.name or next((value.name for value in node.outputs if value.name), "")


def attributes_of(node: ir.Node) -> dict[str, Any]:
    """The attributes as numbers, strings, lists, arrays and graphs."""
    return {name: _plain(attribute) for name, attribute in node.attributes.items()}


def _plain(attribute: ir.Attr) -> Any:
    if attribute.type == ir.AttributeType.TENSOR:
        return attribute.as_tensor().numpy()
    return list(attribute.value) if isinstance(attribute.value, tuple | list) else attribute.value


def as_in_protobuf(value: object) -> object:
    """Returns a plain attribute as TVM's own converters take it."""
    if isinstance(value, list):
        return tuple(map(as_in_protobuf, value))
    if isinstance(value, np.ndarray):
        return numpy_helper.from_array(value)
    return value.encode() if isinstance(value, str) else value


def set_attributes(node: ir.Node, **values: Any) -> None:
    """Sets attributes, and removes those that are given as None."""
    for name, value in values.items():
        node.attributes.pop(name, None)
        if value is not None:
            node.attributes.add(ir.convenience.convert_attribute(name, value))


def input_of(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def is_used(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def constant_of(value: ir.Value | None) -> Array | None:
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def lacks_values(tensor: ir.TensorProtocol | None) -> bool:
    """Tells whether onnx-ir would read a tensor as zeros, however many its shape asks for."""
    if not isinstance(tensor, ir.serde.TensorProtoTensor) or not tensor.size:
        return False
    fields = (f"{name}_data" for name in ("double", "float", "int32", "int64", "uint64"))
    return not (tensor.raw.HasField("raw_data") or any(getattr(tensor.raw, f) for f in fields))


def add_constant(graph: ir.Graph, name: str, array: Array) -> ir.Value:
    tensor = ir.tensor(np.asarray(array), name=name)
    value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
    graph.register_initializer(value)
    return value


def shape_of(value: ir.Value | None) -> tuple[Dimension, ...] | None:
    if value is None or value.shape is None:
        return None
    return tuple(map(_dimension, value.shape))


def _dimension(size: int | ir.SymbolicDim) -> Dimension:
    if isinstance(size, int):
        return size if size >= 0 else "?"
    return size.value or "?"


def forget_inferred_shapes(model: ir.Model) -> None:
    """They are stale once sizes are fixed or renamed, and often were in the file."""
    for node in model.graph.all_nodes():
        for value in node.outputs:
            value.shape = None


def spec_of(value: ir.Value) -> TensorSpec:
    not_numbers = (None, ir.DataType.UNDEFINED, ir.DataType.STRING)
    if not isinstance(value.type, ir.TensorType) or value.dtype in not_numbers:
        raise ValueError(f"The model's input or output {value.name!r} is not a tensor of numbers.")
    return TensorSpec(str(value.name), value.type.dtype.numpy().name, shape_of(value))


def tensors_of(model: ir.Model) -> Iterator[ir.Value]:
    """The initializers of the graph, and of its branches and loops."""
    for graph in model.graphs():
        yield from graph.initializers.values()


def weights_in(model: ir.Model) -> int:
    """Returns the number of elements in all the initializers."""
    return sum(each.const_value.size for each in tensors_of(model) if each.const_value is not None)
