"""Takes batch norms apart while they are still in float32.

A variance is often too large or too small for float16, where the scale that follows from it is not.
"""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from ....support.arrays import Array
from ..graph import add_constant, attributes_of, constant_of, input_of, label, nodes_of, shape_of

LABEL = "original_label"
_CONVOLVED = "convolved"
_ORDINARY_WEIGHT = 2.0**-6


def original_label(node: ir.Node) -> str:
    """Returns the label of a node, or of the nodes in the file that it stands for."""
    return str(node.meta.get(LABEL) or label(node))


def partly_folded_result(node: ir.Node) -> ir.Value | None:
    """Returns a convolution's result, if the node ends the scaling that its weights lack."""
    return node.meta.get(_CONVOLVED)


def dissolve_batch_norms(model: ir.Model, keep: Collection[str]) -> None:
    """Each goes into the weights of the convolution before it, or becomes a scale and a shift.

    One whose name is in `keep` stays as it is.
    """
    for node in list(nodes_of(model.graph, "BatchNormalization")):
        x, attributes = node.inputs[0], attributes_of(node)
        statistics = [a for value in node.inputs[1:] if (a := constant_of(value)) is not None]
        if (
            node.name in keep
            or x is None
            or len(statistics) < 4
            or statistics[0].dtype != "float32"
        ):
            continue
        if attributes.get("training_mode") or len(node.outputs) > 1 or x.dtype != ir.DataType.FLOAT:
            continue
        gamma, beta, mean, variance = (array.astype("float64") for array in statistics)
        scale = gamma / np.sqrt(variance + attributes.get("epsilon", 1e-5))
        shift = beta - mean * scale
        if not _fold(model.graph, node, x, scale, shift) and (shape := shape_of(x)):
            nodes = _scale_and_shift(model.graph, node, x, scale, shift, len(shape))
            _replace(node, nodes, label(node))


def _fold(root: ir.Graph, norm: ir.Node, x: ir.Value, scale: Array, shift: Array) -> bool:
    conv = x.producer()
    if conv is None or conv.op_type != "Conv" or conv.graph is not norm.graph:
        return False
    weight = constant_of(conv.inputs[1])
    bias = np.zeros(()) if input_of(conv, 2) is None else constant_of(conv.inputs[2])
    if weight is None or bias is None or len(x.uses()) > 1 or x.is_graph_output():
        return False
    scale, shift = scale.reshape(-1, *[1] * (weight.ndim - 1)), bias * scale + shift
    # A channel whose weights would be too small for float16 gets the rest of its scale afterwards.
    largest = np.abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True) * np.abs(scale)
    is_lost = (largest > 0) & (largest < np.finfo("float16").smallest_normal)
    rest = np.where(is_lost, largest / _ORDINARY_WEIGHT, 1)
    scaled = _constant(root, norm, "weight", weight * (scale / rest).astype("float32"))
    biases = [] if is_lost.any() else [_constant(root, norm, "bias", shift)]
    nodes = [ir.node("Conv", [conv.inputs[0], scaled, *biases], conv.attributes, name=conv.name)]
    if is_lost.any():
        convolved = _intermediate(nodes[0], f"{norm.outputs[0].name}.convolved")
        nodes += _scale_and_shift(root, norm, convolved, rest, shift, weight.ndim)
        nodes[-1].meta[_CONVOLVED] = convolved
    _replace(norm, nodes, f"{original_label(conv)} or {label(norm)}")
    return True


def _scale_and_shift(
    root: ir.Graph, norm: ir.Node, x: ir.Value, scale: Array, shift: Array, rank: int
) -> list[ir.Node]:
    per_channel = (-1, *[1] * (rank - 2))
    factors = [x, _constant(root, norm, "scale", scale.reshape(per_channel))]
    product = ir.node("Mul", factors, name=norm.name)
    scaled = _intermediate(product, f"{norm.outputs[0].name}.scaled")
    terms = [scaled, _constant(root, norm, "shift", shift.reshape(per_channel))]
    return [product, ir.node("Add", terms, name=norm.name)]


def _intermediate(node: ir.Node, name: str) -> ir.Value:
    node.outputs[0].name, node.outputs[0].type = name, ir.TensorType(ir.DataType.FLOAT)
    return node.outputs[0]


def _constant(root: ir.Graph, norm: ir.Node, role: str, array: Array) -> ir.Value:
    name = f"{norm.outputs[0].name}.folded_{role}"
    while name in root.initializers:  # Branches may use the same names.
        name += "_"
    return add_constant(root, name, array.astype("float32", copy=False))


def _replace(norm: ir.Node, nodes: list[ir.Node], stands_for: str) -> None:
    assert norm.graph is not None
    for node in nodes:
        node.meta[LABEL] = stands_for
    ir.convenience.replace_nodes_and_values(
        norm.graph, norm, [norm], nodes, norm.outputs, nodes[-1].outputs
    )
