"""What rounding can do to the outputs of a model that quantizes, as far as its graph tells."""

import re

import onnx_ir as ir

from ...support.arrays import Array

_KEEPS_AXES = r"Add|Sub|Mul|Div|Cast|Clip|Identity|Relu|\w*Gelu|Sigmoid|Tanh|\w*Normalization"


def stands_for_reals(output: ir.Value, array: Array) -> bool:
    """Tells whether an output holds quantized values, or the sums of their products."""
    is_sum = (node := output.producer()) is not None and node.op_type.endswith("Integer")
    return array.dtype.kind in "iu" and (array.itemsize <= 2 or is_sum)


def channel_axis(output: ir.Value) -> int | None:
    """Returns the axis along which the last layers spread each error of their inputs, if known."""
    axes, unvisited, seen = set[int | None](), [output.producer()], set[ir.Node]()
    while unvisited:
        if (node := unvisited.pop()) is None or node in seen:
            continue
        seen.add(node)
        if re.fullmatch(_KEEPS_AXES, node.op_type):
            unvisited += (value.producer() for value in node.inputs if value is not None)
        elif re.search("MatMul|Gemm", node.op_type):
            axes.add(-1 if _is_weight(node.inputs[1]) else None)
        elif node.op_type in ("Conv", "ConvInteger"):
            axes.add(1 if node.attributes.get_int("group", 1) == 1 else None)
    return axes.pop() if len(axes) == 1 else None


def _is_weight(value: ir.Value | None) -> bool:
    if value is not None and (node := value.producer()) and node.op_type == "DequantizeLinear":
        value = node.inputs[0]
    return value is not None and value.is_initializer()
