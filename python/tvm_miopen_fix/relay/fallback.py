"""Convolutions that MIOpen cannot do."""

from collections.abc import Callable

import tvm
from tvm import te, topi

from ..tvm_compat.types import PrimExpr
from .conv_call import ConvCall
from .hooks import Strategy, single_strategy


def fallback_strategy(call: ConvCall, tvm_kernels: Callable[[], Strategy]) -> Strategy:
    """TVM's own GPU kernel where it has a sound one, and otherwise a plain loop."""
    if _tvm_handles(call) or not call.has_plain_layouts:
        return tvm_kernels()
    return single_strategy("direct.rocm", lambda tensors: _direct(call, *tensors))


def _tvm_handles(call: ConvCall) -> bool:
    """Elsewhere TVM's GPU strategies assert, or ignore an attribute without a word."""
    convolution = call.convolution
    return (
        (call.data_layout, call.kernel_layout, call.out_layout) == ("NCHW", "OIHW", "NCHW")
        and not convolution.transposed
        and convolution.data_dtype == convolution.weight_dtype
        and all(min(axis.pad_before, axis.pad_after) >= 0 for axis in convolution.axes)
    )


def _direct(call: ConvCall, data: te.Tensor, weight: te.Tensor) -> te.Tensor:
    convolution = call.convolution
    weight = call.arrange_weights(topi, weight, weight, data)
    x_sizes = dict(zip(call.data_layout, data.shape, strict=True))
    w_sizes = dict(zip(convolution.kernel_layout, weight.shape, strict=True))
    shape = call.output_shape(data, weight, call.total_padding)
    group_inputs = x_sizes["C"] // convolution.groups
    group_outputs = shape[call.out_layout.index("C")] // convolution.groups
    channel = te.reduce_axis((0, group_inputs), "channel")
    taps = {name: te.reduce_axis((0, w_sizes[name]), name) for name in convolution.spatial}

    def element(*indices: PrimExpr) -> PrimExpr:
        y = dict(zip(call.out_layout, indices, strict=True))
        x = {"N": y["N"], "C": y["C"] // group_outputs * group_inputs + channel}
        w = {**taps, "O": y["C"], "I": channel}
        if convolution.transposed:
            w.update(O=y["C"] % group_outputs, I=x["C"])
        inside = []
        for name, axis in zip(convolution.spatial, convolution.axes, strict=True):
            reach = taps[name] * axis.dilation - axis.pad_before
            if convolution.transposed:
                x[name] = (y[name] - reach) // axis.stride
                inside.append((y[name] - reach) % axis.stride < 1)
            else:
                x[name] = y[name] * axis.stride + reach
            inside += [x[name] >= 0, x[name] < x_sizes[name]]
        dtype = convolution.out_dtype
        x_value = data(*(x[name] for name in call.data_layout)).astype(dtype)
        w_value = weight(*(w[name] for name in convolution.kernel_layout)).astype(dtype)
        term = te.if_then_else(te.all(*inside), x_value * w_value, tvm.tir.const(0, dtype))
        return te.sum(term, axis=[channel, *taps.values()])

    return te.compute(shape, element, name="direct_conv")
