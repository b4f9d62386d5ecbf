"""Gives whole axes to convolutions in layouts such as NCHW4c, which neither MIOpen nor TVM runs.

Tensors move by kernels of their own. A reshape cannot fill up a last block, and on sizes computed
from a symbol its index arithmetic stalls the code generator.
"""

import re
from collections.abc import Sequence

import tvm
from tvm import relax, te

from ...offload.convolution import whole_axes
from ...tvm_compat import ir
from ...tvm_compat.types import BlockBuilder, Expr, PrimExpr, Size
from ..libraries.convolutions import is_convolution, with_layouts
from ..rewriting import Rewriter


def merge_split_axes(call: Expr, rewriter: Rewriter) -> Expr | None:
    if not is_convolution(call):
        return None
    layouts = (call.attrs.data_layout, call.attrs.kernel_layout, call.attrs.out_layout)
    data, weight, output = (ir.tensor_info(expr) for expr in (*call.args, call))
    if "".join(layouts).isalpha() or data is None or weight is None or output is None:
        return None
    builder = rewriter.builder_
    operands = [
        _merged(rewriter.current(operand), layout, builder)
        for operand, layout in zip(call.args, layouts[:2], strict=True)
    ]
    result = with_layouts(call, operands, *map(whole_axes, layouts))
    if layouts[2].isalpha():
        return result
    return builder.call_te(_split_axes, builder.emit(result), layouts[2], list(output.shape))


def _merged(tensor: Expr, layout: str, builder: BlockBuilder) -> Expr:
    """Constants stay constants, so that batch norms can be folded into them."""
    if layout.isalpha():
        return tensor
    if not ir.is_constant(tensor):
        return builder.call_te(_merge_axes, tensor, layout)
    array, letters = ir.constant_array(tensor), _letters(layout)
    together = [part for a in whole_axes(layout) for part in (a, a.lower()) if part in letters]
    merged = array.transpose([letters.index(part) for part in together])
    return relax.const(
        merged.reshape(list(map(int, _whole_shape(array.shape, layout)))).copy(), str(array.dtype)
    )


def _merge_axes(tensor: te.Tensor, layout: str) -> te.Tensor:
    def element(*indices: PrimExpr) -> PrimExpr:
        at = dict(zip(whole_axes(layout), indices, strict=True))
        for axis, block in _blocks(layout).items():
            at[axis], at[axis.lower()] = at[axis] // block, at[axis] % block
        return tensor(*(at[letter] for letter in _letters(layout)))

    return te.compute(_whole_shape(tensor.shape, layout), element, name="merge_axes")


def _split_axes(tensor: te.Tensor, layout: str, shape: list[Size]) -> te.Tensor:
    """Zeros fill up a last block, as on Relay."""
    sizes = dict(zip(whole_axes(layout), tensor.shape, strict=True))

    def element(*indices: PrimExpr) -> PrimExpr:
        at = dict(zip(_letters(layout), indices, strict=True))
        for axis, block in _blocks(layout).items():
            at[axis] = at[axis] * block + at[axis.lower()]
        inside = te.all(*(at[axis] < sizes[axis] for axis in _blocks(layout)))
        value = tensor(*(at[axis] for axis in sizes))
        return te.if_then_else(inside, value, tvm.tirx.const(0, tensor.dtype))

    return te.compute(shape, element, name="split_axes")


def _whole_shape(shape: Sequence[Size], layout: str) -> list[Size]:
    sizes = dict(zip(_letters(layout), shape, strict=True))
    return [sizes[axis] * sizes.get(axis.lower(), 1) for axis in whole_axes(layout)]


def _letters(layout: str) -> list[str]:
    return list(filter(str.isalpha, layout))


def _blocks(layout: str) -> dict[str, int]:
    """{"C": 4} for NCHW4c."""
    return {axis.upper(): int(size) for size, axis in re.findall(r"(\d+)([a-z])", layout)}
