"""Turns `auto_pad` and `output_shape` into explicit pads.

TVM's importers ignore `output_shape`, put some padding on the wrong side, and pad a convolution's
input in a kernel of its own.
"""

from typing import NamedTuple

import onnx

from ..interface import Dimension
from .graph import Scope, attributes_of, label, nodes_of, set_attributes

POOLS = ("AveragePool", "LpPool", "MaxPool")
_SAME = (b"SAME_UPPER", b"SAME_LOWER")


class Window(NamedTuple):
    """One spatial axis of a convolution or a pool."""

    size: Dimension
    extent: int  # The kernel's, with dilation.
    stride: int


def make_padding_explicit(graph: onnx.GraphProto) -> None:
    """Needs the graph's inferred shapes."""
    for node, scope in nodes_of(graph, "Conv", "ConvInteger", "ConvTranspose", *POOLS):
        attributes = attributes_of(node)
        mode = attributes.get("auto_pad")
        if mode in _SAME or attributes.get("output_shape"):
            pad = _pad_transposed if node.op_type == "ConvTranspose" else _pad_same
            pad(node, windows_of(node, scope), extra_at_end=mode == b"SAME_UPPER")
        elif mode == b"VALID":
            set_attributes(node, pads=None)
        elif mode not in (None, b"", b"NOTSET"):
            raise ValueError(f"{label(node)} has the invalid auto_pad {mode.decode()!r}.")
        set_attributes(node, auto_pad=None, output_shape=None)


def windows_of(node: onnx.NodeProto, scope: Scope) -> list[Window]:
    data = scope.shapes.get(node.input[0])
    weights = scope.shapes.get(node.input[1]) if len(node.input) > 1 else None
    attributes = attributes_of(node)
    kernel = [_fixed(k, node) for k in attributes.get("kernel_shape") or (weights or "???")[2:]]
    ones = [1] * len(kernel)
    return [
        Window(size, (width - 1) * dilation + 1, stride)
        for size, width, dilation, stride in zip(
            data[2:] if data else "?" * len(kernel),
            kernel,
            attributes.get("dilations", ones),
            attributes.get("strides", ones),
            strict=True,
        )
    ]


def _pad_same(node: onnx.NodeProto, windows: list[Window], *, extra_at_end: bool) -> None:
    totals = []
    for size, extent, stride in windows:
        size_matters = stride > 1 and extent > 1
        last_step = (_fixed(size, node) % stride or stride) if size_matters else stride
        totals.append(max(0, extent - last_step))
    set_attributes(node, pads=_split(totals, extra_at_end), ceil_mode=None)


def _pad_transposed(node: onnx.NodeProto, windows: list[Window], *, extra_at_end: bool) -> None:
    attributes = attributes_of(node)
    wanted = attributes.get("output_shape", [])[-len(windows) :]  # It may include N and C.
    output_padding = attributes.get("output_padding", [0] * len(windows))
    totals = []
    for axis, (size, extent, stride) in enumerate(windows):
        total = extent + output_padding[axis] - stride
        if wanted:
            total += stride * _fixed(size, node) - wanted[axis]
        # An output larger than the kernel reaches grows at its end.
        output_padding[axis] += max(0, -total)
        totals.append(max(0, total))
    set_attributes(node, pads=_split(totals, extra_at_end), output_padding=output_padding)


def _split(totals: list[int], extra_at_end: bool) -> list[int]:
    smaller = [total // 2 for total in totals]
    larger = [total - total // 2 for total in totals]
    return smaller + larger if extra_at_end else larger + smaller


def _fixed(size: Dimension, node: onnx.NodeProto) -> int:
    if isinstance(size, str):
        raise ValueError(
            f"The padding of {label(node)} depends on a size that is not fixed. "
            "Give the model's input shapes with --shape NAME=SIZE,SIZE,..."
        )
    return size
