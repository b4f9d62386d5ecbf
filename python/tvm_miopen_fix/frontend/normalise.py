"""Rewrites an ONNX model into the plain form that both of TVM's importers get right."""

import math
import re
from collections.abc import Sequence

import onnx
import onnx.inliner
from onnx import helper, shape_inference

from ..interface import Dimension, Shapes, bind_sizes, complete_shapes
from .folding import fold_constants
from .graph import (
    LARGEST_SHAPE_TENSOR,
    all_nodes,
    forget_inferred_shapes,
    nodes_of,
    opset_of,
    spec_of,
)
from .opsets import upgrade_opset
from .padding import make_padding_explicit
from .pooling import crop_next_pool
from .refusals import refuse_what_tvm_gets_wrong

_OLDEST_IR_VERSION = 7  # In the earliest ones, every initializer had to be an input too.


def normalise(original: onnx.ModelProto, shapes: Shapes, *, static: bool) -> onnx.ModelProto:
    """A copy of the model, with `shapes` for its inputs. `static` leaves no size symbolic."""
    model = _without_weights(original)
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    model.ir_version = max(model.ir_version, _OLDEST_IR_VERSION)
    _drop_constant_inputs(model.graph)
    _name_unknown_sizes(model.graph)
    _fix_input_shapes(model.graph, shapes, static=static)
    forget_inferred_shapes(model.graph)
    model = _work_out_shapes(upgrade_opset(model))
    make_padding_explicit(model.graph)
    _drop_empty_resize_inputs(model.graph)
    refuse_what_tvm_gets_wrong(model.graph)
    _drop_training_remains(model.graph)
    forget_inferred_shapes(model.graph)
    model = shape_inference.infer_shapes(model, data_prop=True)
    _restore_weights(model, original)
    return model


def _is_weight(tensor: onnx.TensorProto) -> bool:
    return math.prod(tensor.dims) > LARGEST_SHAPE_TENSOR and tensor.HasField("raw_data")


def _without_weights(original: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX's tools serialise the model at each call, which is slow and stops at 2 GB."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    for tensor in filter(_is_weight, model.graph.initializer):
        tensor.ClearField("raw_data")
    return model


def _restore_weights(model: onnx.ModelProto, original: onnx.ModelProto) -> None:
    weights = {tensor.name: tensor for tensor in filter(_is_weight, original.graph.initializer)}
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(weights[tensor.name])


def _drop_constant_inputs(graph: onnx.GraphProto) -> None:
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    del graph.input[:]
    graph.input.extend(inputs)


def _name_unknown_sizes(graph: onnx.GraphProto) -> None:
    """TVM takes all unnamed sizes for one and the same, and reads `batch-size` as a difference."""
    identifiers: dict[str, str] = {}
    for index, value in enumerate(graph.input):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                continue
            name = dim.dim_param
            if name in ("", "?", "-1", "None"):
                name = "batch" if axis == 0 else f"size_{index}_{axis}"
            if name.isdecimal():
                dim.dim_value = int(name)
                continue
            if name not in identifiers:
                identifier = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
                while identifier in identifiers.values():
                    identifier += "_"
                identifiers[name] = identifier
            dim.dim_param = identifiers[name]


def _fix_input_shapes(graph: onnx.GraphProto, shapes: Shapes, *, static: bool) -> None:
    specs = [spec_of(value) for value in graph.input]
    sizes = bind_sizes(specs, shapes)
    chosen = complete_shapes(specs, shapes) if static else shapes
    for value, spec in zip(graph.input, specs, strict=True):
        if spec.name in chosen:
            _set_shape(value, chosen[spec.name])
        elif spec.shape is None:
            raise ValueError(f"The model gives no shape for {spec}. Add {spec.shape_option()}")
        else:
            _set_shape(value, [sizes.get(d, d) if isinstance(d, str) else d for d in spec.shape])


def _set_shape(value: onnx.ValueInfoProto, shape: Sequence[Dimension]) -> None:
    value.type.CopyFrom(helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shape))


def _work_out_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inference and folding enable each other. Pools come first, or wrong sizes would be folded."""
    while True:
        model = shape_inference.infer_shapes(model, data_prop=True)
        if crop_next_pool(model.graph):
            forget_inferred_shapes(model.graph)
        elif not fold_constants(model.graph, opset_of(model)):
            return model


def _drop_empty_resize_inputs(graph: onnx.GraphProto) -> None:
    """Exporters fill the inputs that they do not use with empty tensors, which TVM refuses."""
    for node, scope in nodes_of(graph, "Resize"):
        node.input[1:] = ["" if scope.shapes.get(name) == (0,) else name for name in node.input[1:]]


def _drop_training_remains(graph: onnx.GraphProto) -> None:
    """Dropout does nothing in inference, and TVM makes neither its mask nor MaxPool's indices."""
    used = {name for node in all_nodes(graph) for name in node.input if name}
    used.update(value.name for value in graph.output)
    for node in graph.node:
        if node.op_type in ("Dropout", "MaxPool") and used.isdisjoint(node.output[1:]):
            del node.output[1:]
            if node.op_type == "Dropout":
                node.op_type = "Identity"
                del node.input[1:], node.attribute[:]
