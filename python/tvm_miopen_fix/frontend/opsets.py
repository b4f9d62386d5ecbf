"""Upgrades old operator sets, and mends what ONNX's own converter gets wrong on the way."""

import onnx
from onnx import helper, shape_inference, version_converter

from .graph import all_nodes, attributes_of, known_shapes, label, opset_of, set_attributes

# The Relax importer reads most older operators as if they were of this set.
_OLDEST_OPSET = 13
_FIRST_WITH_NUMPY_BROADCASTING = 7
_FIRST_WITH_RESIZE_MODES = 11


def upgrade_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    opset = opset_of(model)
    if opset >= _OLDEST_OPSET:
        return model
    if not model.opset_import:
        model.opset_import.append(helper.make_opsetid("", opset))
    if opset < _FIRST_WITH_NUMPY_BROADCASTING:
        model = shape_inference.infer_shapes(model)
        _align_broadcast_operands(model.graph)
    try:
        model = version_converter.convert_version(model, _OLDEST_OPSET)
    except (RuntimeError, version_converter.ConvertError, shape_inference.InferenceError) as error:
        raise ValueError(
            f"Cannot convert the model from ONNX opset {opset}. Export it with opset "
            f"{_OLDEST_OPSET} or later. ONNX says: {error}"
        ) from error
    if opset < _FIRST_WITH_RESIZE_MODES:
        _state_old_resize_modes(model.graph)
    return model


def _align_broadcast_operands(graph: onnx.GraphProto) -> None:
    """The converter misplaces an operand that is broadcast from a given axis."""
    shapes = known_shapes(graph)
    for index, node in reversed(list(enumerate(graph.node))):
        attributes = attributes_of(node)
        if not attributes.get("broadcast") or "axis" not in attributes:
            continue
        whole, part = (shapes.get(name) for name in node.input)
        if whole is None or part is None:
            raise ValueError(f"Cannot tell the shapes of {label(node)}. Use a later ONNX opset.")
        set_attributes(node, axis=None)
        if axes := list(range(len(part), len(whole) - attributes["axis"] % len(whole))):
            operand, node.input[1] = node.input[1], f"{node.output[0]}.aligned"
            graph.node.insert(
                index, helper.make_node("Unsqueeze", [operand], [node.input[1]], axes=axes)
            )


def _state_old_resize_modes(graph: onnx.GraphProto) -> None:
    """The converter leaves Upsample and the first Resize with defaults that mean something else."""
    for node in all_nodes(graph):
        if node.op_type == "Resize":
            mode = attributes_of(node).get("mode", b"nearest").replace(b"bilinear", b"linear")
            set_attributes(
                node, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
            )
