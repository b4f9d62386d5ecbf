"""Gives whole axes to convolutions in layouts such as NCHW4c, which neither MIOpen nor TVM runs."""

from typing import Any

from tvm import relax

from ..convolution import whole_axes
from . import ir
from .convolutions import is_convolution, with_layouts


def merge_split_axes(call: Any, rewriter: ir.Rewriter) -> Any:
    if not is_convolution(call):
        return None
    layouts = (call.attrs.data_layout, call.attrs.kernel_layout, call.attrs.out_layout)
    data, weight, output = (ir.tensor_info(expr) for expr in (*call.args, call))
    if "".join(layouts).isalpha() or data is None or weight is None or output is None:
        return None
    operands = [
        _merged(rewriter.current(operand), info, layout)
        for operand, info, layout in zip(call.args, (data, weight), layouts[:2], strict=True)
    ]
    result = with_layouts(call, operands, *map(whole_axes, layouts))
    return _split(result, output, call.attrs.out_layout)


def _merged(tensor: Any, info: ir.TensorInfo, layout: str) -> Any:
    if layout.isalpha():
        return tensor
    sizes = _sizes_by_letter(info, layout)
    shape = [sizes[axis] * sizes.get(axis.lower(), 1) for axis in whole_axes(layout)]
    return relax.op.reshape(ir.relayout(tensor, list(sizes), _parts_together(layout)), shape)


def _split(tensor: Any, wanted: ir.TensorInfo, layout: str) -> Any:
    if layout.isalpha():
        return tensor
    sizes, order = _sizes_by_letter(wanted, layout), _parts_together(layout)
    return ir.relayout(relax.op.reshape(tensor, [sizes[a] for a in order]), order, list(sizes))


def _sizes_by_letter(info: ir.TensorInfo, layout: str) -> dict[str, Any]:
    return dict(zip(filter(str.isalpha, layout), info.shape, strict=True))


def _parts_together(layout: str) -> list[str]:
    """N, C, c, H, W for NCHW4c."""
    return [part for axis in whole_axes(layout) for part in (axis, axis.lower()) if part in layout]
