"""Sends Relay's convolutions to MIOpen."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import tvm
from tvm import relay, te, topi
from tvm.target import Target

from ..library.options import CompileOptions
from ..offload.convolution import CONV_FUNCTION, Convolution
from ..offload.report import Decision, record
from ..offload.target_queries import runs_channels_last
from ..tvm_compat.types import Expr, PrimExpr, TvmObject
from .conv_call import CONVOLUTIONS, ConvCall, transpose
from .fallback import fallback_strategy
from .hooks import (
    Strategy,
    Tensors,
    Types,
    attributes,
    describe,
    hook_legalize,
    hook_strategy,
    single_strategy,
    static_shape,
)

_log = logging.getLogger(__name__)
# TVM mislabels the bfloat16 tensors of a packed call, so the function's name carries the type.
_BFLOAT16_FUNCTION = f"{CONV_FUNCTION}_bfloat16"


def install() -> None:
    for operator in CONVOLUTIONS:
        hook_legalize(operator, partial(_legalize, operator))
        hook_strategy(operator, partial(_choose, operator))
    # ConvertLayout writes this in place of a conv2d in NCHW4c. TVM has it only for CPUs.
    hook_legalize("contrib_conv2d_NCHWc", partial(_legalize, "conv2d"))


def _legalize(operator: str, attrs: TvmObject, inputs: Sequence[Expr], types: Types) -> Expr | None:
    """Rearranges the weights in the graph, where constant folding does it once and for all."""
    call = ConvCall.read(operator, attrs, *types)
    reason = call.with_whole_axes().why_unsupported()
    description = f"{describe(types[0])} {call.data_layout}, weights {describe(types[1])}"
    record(Decision(operator, description, reason))
    if not call.has_plain_layouts:
        return _merge_split_axes(operator, call, attrs, *inputs)
    if reason:
        return None  # TVM's rules pad and transpose for kernels that the fallback does not need.

    data, weight = inputs
    arranged = call.arrange_weights(relay, weight, types[1], types[0])
    preferred = _preferred(call.convolution)
    if preferred != call.convolution:
        return _transposed_around(operator, attrs, call.convolution, preferred, data, arranged)
    if arranged.same_as(weight):
        return None
    return _with_layouts(
        operator, attrs, data, arranged, kernel_layout=call.convolution.kernel_layout
    )


def _preferred(convolution: Convolution) -> Convolution:
    """The convolution in the layout to run it in. Relay moves to channels-last only on request."""
    target = Target.current()
    may_be_last = convolution.channels_last or CompileOptions.of_target(target).layout == "nhwc"
    last = may_be_last and runs_channels_last(target, convolution.data_dtype)
    return replace(convolution, channels_last=last)


def _transposed_around(
    operator: str,
    attrs: TvmObject,
    given: Convolution,
    preferred: Convolution,
    data: Expr,
    weight: Expr,
) -> Expr:
    """Between two convolutions, the transposes cancel in the kernel of the bias and activation."""
    _log.info("%s runs as %s, not %s", operator, preferred.data_layout, given.data_layout)
    result = _with_layouts(
        operator,
        attrs,
        transpose(relay, data, given.data_layout, preferred.data_layout),
        transpose(relay, weight, given.kernel_layout, preferred.kernel_layout),
        data_layout=preferred.data_layout,
        kernel_layout=preferred.kernel_layout,
        out_layout=preferred.data_layout,
    )
    return transpose(relay, result, preferred.data_layout, given.data_layout)


def _merge_split_axes(
    operator: str, call: ConvCall, attrs: TvmObject, data: Expr, weight: Expr
) -> Expr:
    """MIOpen has no layout such as NCHW4c, and TVM has a GPU kernel for only one of them."""
    whole = call.with_whole_axes()
    result = _with_layouts(
        operator,
        attrs,
        _relayout(data, call.data_layout, whole.data_layout),
        _relayout(weight, call.kernel_layout, whole.convolution.kernel_layout),
        data_layout=whole.data_layout,
        kernel_layout=whole.convolution.kernel_layout,
        out_layout=whole.out_layout,
    )
    return _relayout(result, whole.out_layout, call.out_layout)


def _relayout(tensor: Expr, source: str, wanted: str) -> Expr:
    return tensor if source == wanted else relay.layout_transform(tensor, source, wanted)


def _with_layouts(
    operator: str, attrs: TvmObject, data: Expr, weight: Expr, **layouts: str
) -> Expr:
    return relay.Call(relay.op.get(f"nn.{operator}"), [data, weight], attributes(attrs, **layouts))


def _choose(
    operator: str,
    attrs: TvmObject,
    inputs: Tensors,
    out_type: TvmObject,
    tvm_kernels: Callable[[], Strategy],
) -> Strategy:
    call = ConvCall.read(operator, attrs, inputs[0], inputs[1], out_type)
    if call.why_unsupported():
        return fallback_strategy(call, tvm_kernels)

    def compute(tensors: Tensors) -> te.Tensor:
        result = _call_miopen(call, *tensors)
        _check_inferred_shape(operator, result, out_type)
        return result

    return single_strategy(f"{operator}.miopen", compute)


def _call_miopen(call: ConvCall, data: te.Tensor, weight: te.Tensor) -> te.Tensor:
    convolution = call.convolution
    # Nothing is left to arrange, unless the Legalize pass was off.
    weight = call.arrange_weights(topi, weight, weight, data)
    padding = [2 * side for side in convolution.symmetric_padding()]
    function = _BFLOAT16_FUNCTION if data.dtype == "bfloat16" else CONV_FUNCTION
    computed = te.extern(
        call.output_shape(data, weight, padding),
        [data, weight],
        lambda ins, outs: tvm.tir.call_packed(
            function, *ins, *outs, *convolution.packed_arguments()
        ),
        dtype=convolution.out_dtype,
        name="miopen_conv",
    )
    if padding == call.total_padding and convolution.clamped_at is None:
        return computed

    offsets = dict(zip(convolution.spatial, convolution.crop_offsets(), strict=True))

    def element(*at: PrimExpr) -> PrimExpr:
        places = zip(at, call.out_layout, strict=True)
        value = computed(*(index + offsets.get(name, 0) for index, name in places))
        if (limit := convolution.clamped_at) is None:
            return value
        is_clamped = value.astype("float32") == te.const(limit, "float32")
        return tvm.tir.Select(is_clamped, te.const(math.inf, convolution.out_dtype), value)

    shape = call.output_shape(data, weight, call.total_padding)
    return te.compute(shape, element, name="crop", tag=topi.tag.INJECTIVE)


def _check_inferred_shape(operator: str, result: te.Tensor, out_type: TvmObject) -> None:
    """Left to itself, Relay forgets the groups of a transposed convolution, among other slips."""
    sizes = zip(static_shape(result), static_shape(out_type), strict=True)
    if any(None not in pair and pair[0] != pair[1] for pair in sizes):
        raise ValueError(
            f"nn.{operator} gives {describe(result)}, but Relay inferred {describe(out_type)}. "
            "Give the operator its `channels` and `kernel_size`."
        )
