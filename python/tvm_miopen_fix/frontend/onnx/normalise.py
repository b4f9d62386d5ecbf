"""Brings an ONNX model into one plain form, whichever exporter wrote it."""

import re

import onnx_ir as ir
from onnx_ir.passes.common import InlinePass, LiftConstantsToInitializersPass

from ...errors import ModelError
from ...library.signature import Dimension, Shapes, bind_sizes, complete_shapes
from .element_types import refuse_unsupported_types
from .graph import (
    constant_of,
    forget_inferred_shapes,
    input_of,
    is_used,
    label,
    lacks_values,
    name_of,
    nodes_of,
    shape_of,
    spec_of,
    tensors_of,
)
from .limits import require_few_inlined_nodes, require_modest_graph
from .opsets import upgrade_opset

_OLDEST_IR_VERSION = 7  # In the earliest ones, every initializer had to be an input too.


def normalise(model: ir.Model, shapes: Shapes, *, static: bool) -> ir.Model:
    """Inlines functions, names all nodes and sizes, and upgrades old operators.

    The model that is given is used up. With `static`, no size of an input stays symbolic.
    """
    if "ai.onnx" in model.opset_imports:
        model.opset_imports[""] = model.opset_imports.pop("ai.onnx")
    model.ir_version = max(model.ir_version, _OLDEST_IR_VERSION)
    _name_nodes(model.graph)
    if model.functions:
        require_few_inlined_nodes(model)
        InlinePass()(model)
    _drop_constant_inputs(model.graph)
    _require_definitions(model)
    model.graph.sort()
    _drop_unused_nodes(model.graph)
    LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    _name_unknown_sizes(model.graph, shapes)
    _fix_input_shapes(model.graph, shapes, static=static)
    _require_values(model)
    require_modest_graph(model.graph)
    forget_inferred_shapes(model)
    model = upgrade_opset(model)
    _drop_training_remains(model.graph)
    refuse_unsupported_types(model.graph)
    _name_nodes(model.graph)
    return model


def _name_nodes(graph: ir.Graph) -> None:
    """A node without a name is known by its output."""
    for node in graph.all_nodes():
        node.name = name_of(node)


def _drop_constant_inputs(graph: ir.Graph) -> None:
    inputs = [value for value in graph.inputs if not value.is_initializer()]
    graph.inputs.clear()
    graph.inputs.extend(inputs)


def _require_definitions(model: ir.Model) -> None:
    def is_defined(value: ir.Value | None) -> bool:
        return value is None or bool(
            value.producer() is not None or value.is_initializer() or value.is_graph_input()
        )

    readers = [(label(node), node.inputs) for node in model.graph.all_nodes()]
    for reader, values in (*readers, ("its list of outputs", model.graph.outputs)):
        if missing := [value.name for value in values if value and not is_defined(value)]:
            raise ModelError(
                f"The ONNX model is not valid: {reader} has {missing[0]!r}, which nothing "
                "computes. Export it again."
            )
    for value in tensors_of(model):
        if isinstance(value.const_value, ir.ExternalTensor):
            raise ModelError(
                f"The weights {value.name!r} are in another file, and were not loaded with the "
                "model. Give the model's path instead."
            )


def _require_values(model: ir.Model) -> None:
    for value in tensors_of(model):
        if lacks_values(value.const_value):
            raise ModelError(
                f"The ONNX model is not valid: the constant {value.name!r} has a shape, but no "
                "values. Export it again."
            )


def _drop_unused_nodes(graph: ir.Graph) -> None:
    """onnx-ir's pass for this also turns off the training mode of batch norms."""
    for node in reversed(list(graph.all_nodes())):
        if node.graph is not None and not any(map(is_used, node.outputs)):
            node.graph.remove(node, safe=True)


def _name_unknown_sizes(graph: ir.Graph, shapes: Shapes) -> None:
    """Gives each size an identifier. Unnamed sizes are independent, except for the batch."""
    identifiers: dict[str, str] = {}
    has_one_batch = len({shape[0] for shape in shapes.values() if len(shape)}) <= 1

    def named(size: Dimension, index: int, axis: int) -> Dimension:
        if isinstance(size, int) or size.isdecimal():
            return int(size)
        if size in ("?", "-1", "None"):
            size = "batch" if axis == 0 and has_one_batch else f"size_{index}_{axis}"
        if size not in identifiers:
            identifier = re.sub(r"\W|^(?=\d)", "_", size, flags=re.ASCII)
            while identifier in identifiers.values():
                identifier += "_"
            identifiers[size] = identifier
        return identifiers[size]

    for index, value in enumerate(graph.inputs):
        if (shape := shape_of(value)) is not None:
            value.shape = ir.Shape([named(size, index, axis) for axis, size in enumerate(shape)])


def _fix_input_shapes(graph: ir.Graph, shapes: Shapes, *, static: bool) -> None:
    specs = [spec_of(value) for value in graph.inputs]
    sizes = bind_sizes(specs, shapes)
    chosen = complete_shapes(specs, shapes) if static else shapes
    for value, spec in zip(graph.inputs, specs, strict=True):
        if spec.name in chosen:
            value.shape = ir.Shape(chosen[spec.name])
        elif spec.shape is None:
            raise ValueError(f"The model gives no shape for {spec}. Add {spec.shape_option()}")
        else:
            value.shape = ir.Shape(sizes.get(d, d) if isinstance(d, str) else d for d in spec.shape)


def _drop_training_remains(graph: ir.Graph) -> None:
    """Dropout does nothing in inference, and MaxPool's indices are seldom read."""
    for node in nodes_of(graph, "Dropout", "MaxPool"):
        training = input_of(node, 2)
        if training is not None and ((flag := constant_of(training)) is None or flag.any()):
            continue  # Its converter refuses it, unless the ratio is 0.
        if not any(map(is_used, node.outputs[1:])):
            node.resize_outputs(1)
            if node.op_type == "Dropout":
                node.op_type = "Identity"
                node.resize_inputs(1)
                node.attributes.clear()
