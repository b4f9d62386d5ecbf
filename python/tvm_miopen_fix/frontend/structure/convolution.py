"""Converts Conv and ConvTranspose, with the padding that ONNX describes."""

from typing import Any

from tvm import relax, te, tirx

from ..node import Node
from ..onnx.padding import SAME, Window, explicit_padding, split_padding, windows_from
from ..registry import converter
from ..relax.sizes.expressions import as_expression
from ..relax.tensors import Expr, Known, is_number, shape_of


@converter("Conv", "ConvTranspose")
def convolution(node: Node) -> Expr:
    transposed, weights = node.op_type == "ConvTranspose", node.shape(1)
    batch, _, *sizes = node.shape(0)
    if len(sizes) not in (1, 2, 3):
        node.refuse(f"has {len(sizes)} spatial axes. Export the model with 1, 2 or 3.")
    if not all(map(is_number, weights[2:])):
        node.refuse("has a kernel of a symbolic size. Fix the sizes with --shape.")
    channels = weights[0] if transposed else weights[1] * node.attribute("group", 1)
    data = node.with_shape(node.input(0), [batch, channels, *sizes])
    windows = windows_from(sizes, weights[2:], node.attributes)
    varies = any(w.padding_depends_on_size and not is_number(w.size) for w in windows)
    if varies and not transposed and node.attribute("auto_pad") in SAME:
        data, changes = _pad_same(node, data, windows), {"auto_pad": None, "pads": None}
    else:
        changes = explicit_padding(node.label, node.attributes, windows, transposed=transposed)
    result = node.emit(node.convert_with_tvm([data, node.input(1)], **changes))
    for size in shape_of(result)[2:]:
        node.require(size >= 1, "needs an input at least as large as its kernel")
    if not node.has(2):
        return result
    per_channel = [1, shape_of(result)[1], *[1] * len(sizes)]
    return relax.op.add(result, node.call("Reshape", [node.value(2), _sizes(per_channel)])[0])


def _sizes(sizes: list[Any]) -> Known:
    return Known.of_numbers(sizes, [len(sizes)], "int64")


def _pad_same(node: Node, data: Expr, windows: list[Window]) -> Expr:
    """MIOpen takes only fixed pads, so those that vary with the size need a kernel."""
    reached = [
        (size + stride - 1) // stride * stride - stride + extent for size, extent, stride in windows
    ]
    totals = [
        node.algebra.maximum(node.algebra.simplify(reach - window.size), 0)
        for reach, window in zip(reached, windows, strict=True)
    ]
    before = split_padding(totals, node.attribute("auto_pad"))[: len(windows)]

    def padded(image: Any, sizes: list[Any], offsets: list[Any]) -> Any:
        def element(*index: Any) -> Any:
            place = [i - offset for i, offset in zip(index[2:], offsets, strict=True)]
            bounds = zip(place, image.shape[2:], strict=True)
            is_inside = tirx.all(*(tirx.all(i >= 0, i < size) for i, size in bounds))
            zero = tirx.const(0, image.dtype)
            return tirx.if_then_else(is_inside, image(*index[:2], *place), zero)

        return te.compute([*image.shape[:2], *sizes], element, "padded")

    sizes = [as_expression(node.algebra.as_size(size)) for size in reached]
    offsets = [as_expression(node.algebra.as_size(offset)) for offset in before]
    return node.emit_te(padded, data, sizes, offsets)
