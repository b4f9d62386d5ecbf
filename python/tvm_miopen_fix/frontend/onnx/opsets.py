"""Upgrades old operator sets, and fixes what ONNX's own converter gets wrong on the way."""

import onnx_ir as ir
from onnx import defs, shape_inference, version_converter
from onnx_ir.passes.common import ShapeInferencePass

from ...errors import ModelError
from .graph import (
    LARGEST_SHAPE_TENSOR,
    attributes_of,
    forget_inferred_shapes,
    label,
    nodes_of,
    opset_of,
    set_attributes,
    shape_of,
    tensors_of,
)

# The converters read most older operators as if they were of this set.
_OLDEST_OPSET = 13
_FIRST_WITH_NUMPY_BROADCASTING = 7
_FIRST_THAT_SHRINKS = 10
_FIRST_WITH_RESIZE_MODES = 11
_UNCONVERTED = "com.microsoft"  # ONNX's converter passes over the nodes of other domains.


def infer_shapes(model: ir.Model) -> None:
    """Notes on each value what ONNX can tell of its shape."""
    for node in model.graph.all_nodes():  # Relay's release of onnx would end the process.
        if 0 in attributes_of(node).get("strides", ()):
            raise ModelError(f"{label(node)} has a stride of 0. Export the model again.")
    ShapeInferencePass(check_type=False, strict_mode=False)(model)


def upgrade_opset(model: ir.Model) -> ir.Model:
    opset = opset_of(model)
    if opset >= _OLDEST_OPSET:
        return model
    model.opset_imports[""] = opset
    if opset < _FIRST_WITH_NUMPY_BROADCASTING:
        infer_shapes(model)
        _align_broadcast_operands(model.graph)
    _flatten_for_hardmax(model.graph)
    _move_simplified_norms(model, "", _UNCONVERTED)
    weights = _take_weights(model)
    try:
        proto = version_converter.convert_version(ir.serde.serialize_model(model), _OLDEST_OPSET)
    except (
        RuntimeError,
        version_converter.ConvertError,
        shape_inference.InferenceError,
        IndexError,
    ) as error:
        raise ModelError(
            f"Cannot convert the model from ONNX opset {opset}. Export it with opset "
            f"{_OLDEST_OPSET} or later. {_why_not_upgraded(model, error)}"
        ) from error
    model = ir.serde.deserialize_model(proto)
    _move_simplified_norms(model, _UNCONVERTED, "")
    for value in tensors_of(model):
        value.const_value = weights.get(str(value.name), value.const_value)
    forget_inferred_shapes(model)
    if opset < _FIRST_WITH_RESIZE_MODES:
        _state_old_resize_modes(model.graph, opset)
    return model


def _why_not_upgraded(model: ir.Model, error: Exception) -> str:
    for node in model.graph.all_nodes():
        if not node.domain and not defs.has(node.op_type):
            return f"{label(node)} is not one of ONNX's operators."
    return f"ONNX says: {error}"


def _move_simplified_norms(model: ir.Model, source: str, destination: str) -> None:
    """ONNX Runtime puts this operator of its own in ONNX's domain, where the converter fails."""
    for node in model.graph.all_nodes():
        if (node.domain, node.op_type) == (source, "SimplifiedLayerNormalization"):
            node.domain = destination
            model.opset_imports.setdefault(destination, 1)


def _take_weights(model: ir.Model) -> dict[str, ir.TensorProtocol]:
    """Leaves only their shapes behind. ONNX's converter copies often, and stops at 2 GB."""
    weights: dict[str, ir.TensorProtocol] = {}
    for value in list(tensors_of(model)):
        if (tensor := value.const_value) is not None and tensor.size > LARGEST_SHAPE_TENSOR:
            name, shape = str(value.name), ir.Shape(tensor.shape.numpy())
            value.const_value = ir.ExternalTensor("", 0, 0, tensor.dtype, shape=shape, name=name)
            if name in weights:  # Of another branch.
                value.name = name = f"{name}.{len(weights)}"
            weights[name] = tensor
    return weights


def _align_broadcast_operands(graph: ir.Graph) -> None:
    """The converter misplaces an operand that is broadcast from a given axis."""
    for node in list(graph):
        attributes = attributes_of(node)
        if not attributes.get("broadcast") or "axis" not in attributes:
            continue
        whole, part = map(shape_of, node.inputs)
        if whole is None or part is None:
            raise ModelError(f"Cannot tell the shapes of {label(node)}. Use a later ONNX opset.")
        set_attributes(node, axis=None)
        if axes := list(range(len(part), len(whole) - attributes["axis"] % len(whole))):
            aligned = ir.val(f"{node.outputs[0].name}.aligned")
            node.prepend(ir.node("Unsqueeze", node.inputs[1:], {"axes": axes}, outputs=[aligned]))
            node.replace_input_with(1, aligned)


def _flatten_for_hardmax(graph: ir.Graph) -> None:
    """The old Hardmax takes all axes from its own on as one. Not every converter knows that."""
    for node in list(nodes_of(graph, "Hardmax")):
        (x,), (result,) = node.inputs, node.outputs
        rows, shape = (ir.val(f"{result.name}.{part}") for part in ("rows", "shape"))
        axis = {"axis": attributes_of(node).get("axis", 1)}
        node.prepend(ir.node("Flatten", [x], axis, outputs=[rows], name=node.name))
        node.prepend(ir.node("Shape", [x], outputs=[shape]))
        node.replace_input_with(0, rows)
        set_attributes(node, axis=1)
        whole = ir.Value(name=result.name, type=result.type)
        result.name = f"{whole.name}.flat"
        result.replace_all_uses_with(whole, replace_graph_outputs=True)
        node.append(ir.node("Reshape", [result, shape], outputs=[whole]))


def _state_old_resize_modes(graph: ir.Graph, opset: int) -> None:
    """The converter leaves Upsample and the first Resize with defaults that mean something else."""
    for node in nodes_of(graph, "Resize"):
        mode = attributes_of(node).get("mode", "nearest").replace("bilinear", "linear")
        set_attributes(
            node, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
        if opset == _FIRST_THAT_SHRINKS and mode == "nearest":
            set_attributes(node, ceil_where_shrinking=1)  # No later opset can say this.
