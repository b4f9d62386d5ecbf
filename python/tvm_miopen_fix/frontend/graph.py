"""Small questions and edits on ONNX graphs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import onnx
from onnx import helper

from ..interface import Dimension, TensorSpec

DEFAULT_DOMAINS = ("", "ai.onnx")
LARGEST_SHAPE_TENSOR = 1024  # Anything larger is taken for weights.


class Scope(NamedTuple):
    """A graph, with what is known of its own values and of those that it sees around it."""

    graph: onnx.GraphProto
    shapes: dict[str, tuple[Dimension, ...] | None]
    constants: dict[str, onnx.TensorProto]


def opset_of(model: onnx.ModelProto) -> int:
    return next((int(o.version) for o in model.opset_import if o.domain in DEFAULT_DOMAINS), 1)


def nodes_of(
    graph: onnx.GraphProto, *operators: str, outer: Scope | None = None
) -> Iterator[tuple[onnx.NodeProto, Scope]]:
    """The nodes of these operators in the order they run, in branches and loops too."""
    shapes, constants = (outer.shapes, outer.constants) if outer else ({}, {})
    scope = Scope(graph, shapes | known_shapes(graph), constants | constant_tensors(graph))
    for node in graph.node:
        if node.op_type in operators:
            yield node, scope
        for body in _bodies(node):
            yield from nodes_of(body, *operators, outer=scope)


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """The graph's nodes, and those of its branches and loops."""
    yield from graph.node
    for body in _bodies(*graph.node):
        yield from all_nodes(body)


def _bodies(*nodes: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [a.g for node in nodes for a in node.attribute if a.HasField("g")]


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


def forget_inferred_shapes(graph: onnx.GraphProto) -> None:
    """They are stale once sizes are fixed or renamed, and often were in the file."""
    del graph.value_info[:]
    inputs = {value.name: value for value in graph.input}
    for value in graph.output:
        if value.name in inputs:
            value.CopyFrom(inputs[value.name])
        elif shape_of(value) is not None:
            value.type.tensor_type.ClearField("shape")
    for body in _bodies(*graph.node):
        forget_inferred_shapes(body)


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
