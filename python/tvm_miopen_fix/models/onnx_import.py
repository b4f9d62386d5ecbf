"""Rewrites an ONNX model into the plain form that both of TVM's importers get right."""

import math
import re
from collections.abc import Sequence

import onnx
import onnx.inliner
from onnx import helper, numpy_helper, shape_inference

from .interface import Dimension, Shapes, bind_sizes, complete_shapes
from .onnx_folding import fold_constants
from .onnx_graph import (
    LARGEST_SHAPE_TENSOR,
    all_nodes,
    attributes_of,
    constant_tensors,
    known_shapes,
    label,
    shape_of,
    spec_of,
)
from .onnx_opsets import upgrade_opset
from .onnx_padding import make_padding_explicit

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
    _forget_inferred_shapes(model.graph)
    model = fold_constants(upgrade_opset(model))
    make_padding_explicit(model.graph)
    _drop_empty_resize_inputs(model.graph)
    _refuse_resizing_that_tvm_ignores(model.graph)
    _refuse_inexact_resizing(model.graph)
    _refuse_wrapping_with_cropping(model.graph)
    _drop_training_remains(model.graph)
    _forget_inferred_shapes(model.graph)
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


def _forget_inferred_shapes(graph: onnx.GraphProto) -> None:
    """They are stale once sizes are fixed or renamed, and often were in the file."""
    del graph.value_info[:]
    inputs = {value.name: value for value in graph.input}
    for value in graph.output:
        if value.name in inputs:
            value.CopyFrom(inputs[value.name])
        elif shape_of(value) is not None:
            value.type.tensor_type.ClearField("shape")


def _drop_empty_resize_inputs(graph: onnx.GraphProto) -> None:
    """Exporters fill the inputs that they do not use with empty tensors, which TVM refuses."""
    shapes = known_shapes(graph)
    for node in all_nodes(graph):
        if node.op_type == "Resize":
            node.input[1:] = ["" if shapes.get(name) == (0,) else name for name in node.input[1:]]


def _refuse_resizing_that_tvm_ignores(graph: onnx.GraphProto) -> None:
    """Both importers skip the first two axes and the attributes of opset 18 without a word."""
    shapes = known_shapes(graph)
    for node in graph.node:
        if node.op_type != "Resize":
            continue
        attributes = attributes_of(node)
        sizes = zip(shapes.get(node.input[0]) or (), shapes.get(node.output[0]) or (), strict=False)
        growth = {
            axis: after - before
            for axis, (before, after) in enumerate(sizes)
            if isinstance(before, int) and isinstance(after, int)
        }
        if growth.get(0) or growth.get(1):
            raise ValueError(
                f"{label(node)} resizes one of the first two axes, which TVM takes for the batch "
                "and the channels and leaves as they are. Export the model channels-first."
            )
        if attributes.get("keep_aspect_ratio_policy", b"stretch") != b"stretch":
            raise ValueError(
                f"{label(node)} has a keep_aspect_ratio_policy, which TVM ignores. Export the "
                "model with the final sizes."
            )
        # Antialiasing acts only on shrinking, which an unknown size may do.
        rank = len(shapes.get(node.input[0]) or ())
        may_shrink = not rank or any(growth.get(axis, -1) < 0 for axis in range(2, rank))
        if attributes.get("antialias") and may_shrink:
            raise ValueError(
                f"{label(node)} has antialias, which TVM ignores. Export the model with "
                "antialias off, or resize the image before the model."
            )


def _refuse_inexact_resizing(graph: onnx.GraphProto) -> None:
    """TVM samples by the ratio of the rounded sizes, and ONNX by the scale itself."""
    shapes, constants = known_shapes(graph), constant_tensors(graph)
    for node in graph.node:
        if node.op_type != "Resize" or len(node.input) < 3 or node.input[2] not in constants:
            continue
        attributes = attributes_of(node)
        if attributes.get("coordinate_transformation_mode") == b"align_corners":
            continue
        scales = numpy_helper.to_array(constants[node.input[2]]).tolist()
        for size, scale in zip(shapes.get(node.input[0]) or (), scales, strict=False):
            if not isinstance(size, int):
                if not float(scale).is_integer():
                    raise ValueError(
                        f"{label(node)} scales a symbolic size by {scale:g}, and for some sizes "
                        "TVM would sample other points than ONNX does. Fix the size with --shape."
                    )
            elif not math.isclose(size * scale, round(size * scale), rel_tol=1e-6):
                raise ValueError(
                    f"{label(node)} scales a size of {size} by {scale:g}, which is not a whole "
                    "number, and TVM would sample other points than ONNX does. Choose another "
                    "input size, or export the model with output sizes in place of scales."
                )


def _refuse_wrapping_with_cropping(graph: onnx.GraphProto) -> None:
    constants = constant_tensors(graph)
    for node in graph.node:
        wraps = node.op_type == "Pad" and attributes_of(node).get("mode") == b"wrap"
        pads = constants.get(node.input[1]) if wraps else None
        if pads is not None and (numpy_helper.to_array(pads) < 0).any():
            raise ValueError(
                f"{label(node)} wraps around with negative pads, which TVM gets wrong. Export the "
                "model with a Slice before the Pad."
            )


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
