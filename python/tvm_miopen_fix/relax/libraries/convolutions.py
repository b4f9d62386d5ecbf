"""Turns Relax's convolutions into calls of MIOpen."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from tvm import relax

from ...offload.convolution import CONV_FUNCTION, Axis, Convolution
from ...offload.report import Decision, record
from ...tvm_compat import ir
from ...tvm_compat.types import Expr
from ..rewriting import Rewriter


def is_convolution(expr: Expr) -> bool:
    return re.fullmatch(r"nn\.conv\dd(_transpose)?", ir.operator_name(expr) or "") is not None


def is_transposed(call: Expr) -> bool:
    return str(call.op.name).endswith("_transpose")


def with_layouts(call: Expr, operands: list[Expr], data: str, kernel: str, out: str) -> Expr:
    """The same convolution, of operands in other layouts."""
    names = ["strides", "padding", "dilation", "groups"]
    if is_transposed(call):
        names.append("output_padding")
    convolve: Callable[..., Expr] = getattr(relax.op.nn, call.op.name.removeprefix("relax.nn."))
    return convolve(
        *operands,
        data_layout=data,
        kernel_layout=kernel,
        out_layout=out,
        out_dtype=ir.known_info(call).dtype,
        **{name: getattr(call.attrs, name) for name in names},
    )


def offload_convolution(call: Expr, rewriter: Rewriter) -> Expr | None:
    if not is_convolution(call):
        return None
    operator = str(call.op.name).removeprefix("relax.nn.")
    attrs = call.attrs
    data, weight, output = (ir.tensor_info(expr) for expr in (*call.args, call))
    description = f"{data or '?'} {attrs.data_layout} * {weight or '?'} {attrs.kernel_layout}"
    if data is None or weight is None or output is None:
        record(
            Decision(operator, description, "its shapes or types are not known, even as symbols")
        )
        return None
    convolution = _describe(call, data, weight, output)
    reason = convolution.why_unsupported()
    record(Decision(operator, description, reason))
    if reason is None:
        return _call_miopen(call, convolution, data, weight, output, rewriter)
    return _call_tvm(call, convolution, rewriter)


def _describe(
    call: Expr, data: ir.TensorInfo, weight: ir.TensorInfo, output: ir.TensorInfo
) -> Convolution:
    attrs = call.attrs
    rank = len(data.shape) - 2
    padding = [int(size) for size in attrs.padding]
    axes = tuple(
        Axis(
            stride=int(attrs.strides[i]),
            pad_before=padding[i],
            pad_after=padding[i + rank],
            dilation=int(attrs.dilation[i]),
            output_padding=int(attrs.output_padding[i]) if is_transposed(call) else 0,
        )
        for i in range(rank)
    )
    return Convolution(
        axes,
        data.dtype,
        weight.dtype,
        output.dtype,
        groups=int(attrs.groups),
        transposed=is_transposed(call),
        channels_last=attrs.data_layout.endswith("C"),
    )


def _operands(call: Expr, convolution: Convolution, rewriter: Rewriter) -> list[Expr]:
    """The call's, in the layouts of `convolution`."""
    given = (call.attrs.data_layout, call.attrs.kernel_layout)
    layouts = (convolution.data_layout, convolution.kernel_layout)
    return [
        rewriter.builder_.normalize(ir.relayout(rewriter.current(operand), source, destination))
        for operand, source, destination in zip(call.args, given, layouts, strict=True)
    ]


def _call_miopen(
    call: Expr,
    convolution: Convolution,
    data: ir.TensorInfo,
    weight: ir.TensorInfo,
    output: ir.TensorInfo,
    rewriter: Rewriter,
) -> Expr:
    layout = convolution.data_layout
    wanted = dict(zip(call.attrs.out_layout, output.shape, strict=True))
    computed = dict(wanted)
    crop = {}
    for name, axis, padding, offset in zip(
        convolution.spatial,
        convolution.axes,
        convolution.symmetric_padding(),
        convolution.crop_offsets(),
        strict=True,
    ):
        if axis.pad_before != axis.pad_after:
            size = data.shape[call.attrs.data_layout.index(name)]
            kernel = weight.shape[call.attrs.kernel_layout.index(name)]
            computed[name] = convolution.output_size(axis, size, kernel, 2 * padding)
            crop[layout.index(name)] = (offset, offset + wanted[name])

    result = relax.call_dps_packed(
        CONV_FUNCTION,
        (*_operands(call, convolution, rewriter), *convolution.packed_arguments()),
        replace(output, shape=tuple(computed[name] for name in layout)).as_type(),
    )
    if crop:
        begin, end = zip(*crop.values(), strict=True)
        result = relax.op.strided_slice(result, list(crop), begin, end, assume_inbound=True)
    if (limit := convolution.clamped_at) is not None:
        result = rewriter.builder_.emit(result)
        clamped, infinity = (relax.const(number, output.dtype) for number in (limit, math.inf))
        result = relax.op.where(relax.op.equal(result, clamped), infinity, result)
    return ir.relayout(result, layout, call.attrs.out_layout)


def _call_tvm(call: Expr, convolution: Convolution, rewriter: Rewriter) -> Expr | None:
    """TVM has transposed convolutions only channels first, and none that changes the layout."""
    attrs = call.attrs
    if not convolution.transposed and attrs.out_layout == attrs.data_layout:
        return None
    channels_first = replace(convolution, channels_last=False)
    operands, layout = _operands(call, channels_first, rewriter), channels_first.data_layout
    result = with_layouts(call, operands, layout, channels_first.kernel_layout, layout)
    return ir.relayout(result, layout, attrs.out_layout)
