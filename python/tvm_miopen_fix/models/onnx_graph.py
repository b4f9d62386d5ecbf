"""Small questions and edits on ONNX graphs."""

from collections.abc import Iterator
from typing import Any

import onnx
from onnx import helper

from .interface import Dimension, TensorSpec

DEFAULT_DOMAINS = ("", "ai.onnx")
LARGEST_SHAPE_TENSOR = 1024  # Anything larger is taken for weights.


def opset_of(model: onnx.ModelProto) -> int:
    return next((int(o.version) for o in model.opset_import if o.domain in DEFAULT_DOMAINS), 1)


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """The graph's nodes, and those of its branches and loops."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def label(node: onnx.NodeProto) -> str:
    return f"{node.op_type} {node.name or node.output[0]!r}"


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def set_attributes(node: onnx.NodeProto, **values: Any) -> None:
    """Sets attributes, and removes those that are given as None."""
    for attribute in [a for a in node.attribute if a.name in values]:
        node.attribute.remove(attribute)
    node.attribute.extend(helper.make_attribute(k, v) for k, v in values.items() if v is not None)


def shape_of(value: onnx.ValueInfoProto) -> tuple[Dimension, ...] | None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return tuple(
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or "?"
        for d in tensor.shape.dim
    )


def known_shapes(graph: onnx.GraphProto) -> dict[str, tuple[Dimension, ...] | None]:
    shapes = {v.name: shape_of(v) for v in (*graph.value_info, *graph.output, *graph.input)}
    shapes.update((tensor.name, tuple(tensor.dims)) for tensor in graph.initializer)
    return shapes


def constant_tensors(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            constants[node.output[0]] = node.attribute[0].t
    return constants


def spec_of(value: onnx.ValueInfoProto) -> TensorSpec:
    element = value.type.tensor_type.elem_type
    if element in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
        raise ValueError(f"The model's input or output {value.name!r} is not a tensor of numbers.")
    if element == onnx.TensorProto.BFLOAT16:  # Older releases of onnx call it float32.
        return TensorSpec(value.name, "bfloat16", shape_of(value))
    return TensorSpec(value.name, helper.tensor_dtype_to_np_dtype(element).name, shape_of(value))
