"""Refuses the operators that Relay would import without a word and then compute wrongly."""

import math

import onnx_ir as ir

from .graph import attributes_of, constant_of, input_of, label, nodes_of, shape_of


def refuse_what_tvm_gets_wrong(graph: ir.Graph) -> None:
    """Needs the graph's inferred shapes."""
    for node in nodes_of(graph, "Resize"):
        _refuse_resizing_that_tvm_ignores(node)
        _refuse_inexact_resizing(node)
    for node in nodes_of(graph, "Pad"):
        _refuse_wrapping_with_cropping(node)


def _constant_input(node: ir.Node, index: int) -> list[float]:
    """Empty if the input is absent, or computed at run time."""
    array = constant_of(input_of(node, index))
    return [] if array is None else list(array.tolist())


def _growth_by_axis(node: ir.Node) -> dict[int, float]:
    """Positive where a Resize enlarges, negative where it shrinks, and absent where unknown."""
    scales = _constant_input(node, 2)
    axes = attributes_of(node).get("axes", range(len(scales)))
    growth = {axis: scale - 1 for axis, scale in zip(axes, scales, strict=False)}
    data, result = (shape_of(value) or () for value in (node.inputs[0], node.outputs[0]))
    for axis, (before, after) in enumerate(zip(data, result, strict=False)):
        if isinstance(before, int) and isinstance(after, int):
            growth[axis] = after - before
    return growth


def _refuse_resizing_that_tvm_ignores(node: ir.Node) -> None:
    """Both importers skip the first two axes and the attributes of opset 18."""
    attributes, growth = attributes_of(node), _growth_by_axis(node)
    if growth.get(0) or growth.get(1):
        raise ValueError(
            f"{label(node)} resizes one of the first two axes, which TVM takes for the batch "
            "and the channels and leaves as they are. Export the model channels-first."
        )
    if attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise ValueError(
            f"{label(node)} has a keep_aspect_ratio_policy, which TVM ignores. Export the "
            "model with the final sizes."
        )
    # Antialiasing acts only on shrinking, which an unknown size may do.
    rank = len(shape_of(node.inputs[0]) or ())
    may_shrink = not rank or any(growth.get(axis, -1) < 0 for axis in range(2, rank))
    if attributes.get("antialias") and may_shrink:
        raise ValueError(
            f"{label(node)} has antialias, which TVM ignores. Export the model with "
            "antialias off, or resize the image before the model."
        )


def _refuse_inexact_resizing(node: ir.Node) -> None:
    """TVM samples by the ratio of the rounded sizes, and ONNX by the scale itself."""
    if attributes_of(node).get("coordinate_transformation_mode") == "align_corners":
        return
    sizes = shape_of(node.inputs[0]) or ()
    for size, scale in zip(sizes, _constant_input(node, 2), strict=False):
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


def _refuse_wrapping_with_cropping(node: ir.Node) -> None:
    wraps = attributes_of(node).get("mode") == "wrap"
    if wraps and any(pad < 0 for pad in _constant_input(node, 1)):
        raise ValueError(
            f"{label(node)} wraps around with negative pads, which TVM gets wrong. Export the "
            "model with a Slice before the Pad."
        )
