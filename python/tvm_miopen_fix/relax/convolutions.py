"""Turns Relax's convolutions into calls of MIOpen."""

import re
from dataclasses import replace
from typing import Any

from tvm import relax

from ..convolution import CONV_FUNCTION, Axis, Convolution
from ..report import Decision, record
from . import ir

_SPATIAL_AXES = "DHW"


def is_convolution(expr: Any) -> bool:
    return re.fullmatch(r"nn\.conv\dd(_transpose)?", ir.operator_name(expr) or "") is not None


def is_transposed(call: Any) -> bool:
    return str(call.op.name).endswith("_transpose")


def with_layouts(call: Any, operands: list[Any], data: str, kernel: str, out: str) -> Any:
    """The same convolution, of operands in other layouts."""
    output = ir.tensor_info(call)
    assert output is not None
    names = ["strides", "padding", "dilation", "groups"]
    if is_transposed(call):
        names.append("output_padding")
    return getattr(relax.op.nn, str(call.op.name).removeprefix("relax.nn."))(
        *operands,
        data_layout=data,
        kernel_layout=kernel,
        out_layout=out,
        out_dtype=output.dtype,
        **{name: getattr(call.attrs, name) for name in names},
    )


def offload_convolution(call: Any, rewriter: ir.Rewriter) -> Any:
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
        return _call_miopen(call, convolution, output, rewriter)
    return _call_tvm(call, convolution, rewriter)


def _describe(
    call: Any, data: ir.TensorInfo, weight: ir.TensorInfo, output: ir.TensorInfo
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


def _layouts(convolution: Convolution) -> tuple[str, str]:
    """The layouts of the data and of the weights that the runtime expects."""
    spatial = _SPATIAL_AXES[-len(convolution.axes) :]
    outer, inner = "IO" if convolution.transposed else "OI"
    if convolution.channels_last:
        return f"N{spatial}C", f"{outer}{spatial}{inner}"
    return f"NC{spatial}", f"{outer}{inner}{spatial}"


def _operands(call: Any, layouts: tuple[str, str], rewriter: ir.Rewriter) -> list[Any]:
    given = (call.attrs.data_layout, call.attrs.kernel_layout)
    return [
        rewriter.builder_.normalize(ir.relayout(rewriter.current(operand), source, destination))
        for operand, source, destination in zip(call.args, given, layouts, strict=True)
    ]


def _call_miopen(
    call: Any, convolution: Convolution, output: ir.TensorInfo, rewriter: ir.Rewriter
) -> Any:
    layout, _ = layouts = _layouts(convolution)
    wanted = dict(zip(call.attrs.out_layout, output.shape, strict=True))
    computed = dict(wanted)
    crop = {}
    names = _SPATIAL_AXES[-len(convolution.axes) :]
    for name, axis, padding, offset in zip(
        names,
        convolution.axes,
        convolution.symmetric_padding(),
        convolution.crop_offsets(),
        strict=True,
    ):
        if axis.pad_before != axis.pad_after:
            even = replace(axis, pad_before=padding, pad_after=padding)
            computed[name] = _output_size(call, name, even)
            crop[layout.index(name)] = (offset, offset + wanted[name])

    result = relax.call_dps_packed(
        CONV_FUNCTION,
        (*_operands(call, layouts, rewriter), *convolution.packed_arguments()),
        replace(output, shape=tuple(computed[name] for name in layout)).as_type(),
    )
    if crop:
        begin, end = zip(*crop.values(), strict=True)
        result = relax.op.strided_slice(result, list(crop), begin, end, assume_inbound=True)
    return ir.relayout(result, layout, call.attrs.out_layout)


def _output_size(call: Any, name: str, axis: Axis) -> Any:
    data, weight = (ir.tensor_info(operand) for operand in call.args)
    assert data is not None and weight is not None
    size = data.shape[call.attrs.data_layout.index(name)]
    window = axis.dilation * (weight.shape[call.attrs.kernel_layout.index(name)] - 1) + 1
    padding = axis.pad_before + axis.pad_after
    if is_transposed(call):
        return (size - 1) * axis.stride + (window + axis.output_padding - padding)
    return (size + (padding - window)) // axis.stride + 1


def _call_tvm(call: Any, convolution: Convolution, rewriter: ir.Rewriter) -> Any:
    """TVM has transposed convolutions only channels first, and none that changes the layout."""
    attrs = call.attrs
    if not convolution.transposed and attrs.out_layout == attrs.data_layout:
        return None
    layout, _ = layouts = _layouts(replace(convolution, channels_last=False))
    result = with_layouts(call, _operands(call, layouts, rewriter), *layouts, layout)
    return ir.relayout(result, layout, attrs.out_layout)
