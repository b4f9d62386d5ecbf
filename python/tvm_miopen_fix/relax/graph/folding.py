"""Folds batch norms, and any other scaling per channel, into the weights of convolutions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from tvm import relax

from ...support.arrays import Array
from ...tvm_compat import ir
from ...tvm_compat.types import Expr
from ..libraries.convolutions import is_convolution, is_transposed
from ..rewriting import Rewriter

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "sqrt": np.sqrt,
}
_CANCELLED = 4  # A shift that is this much smaller than its last term has cancelled.
_KEEPS_VALUES = ("reshape", "expand_dims", "squeeze", "astype")


def expand_batch_norm(call: Expr, rewriter: Rewriter) -> Expr | None:
    """As a scale and a shift, a batch norm that cannot be folded can still be fused."""
    if ir.operator_name(call) != "nn.batch_norm" or call.attrs.training:
        return None
    if (info := ir.tensor_info(call.args[0])) is None:
        return None
    data, gamma, beta, mean, variance = map(rewriter.current, call.args)
    other_axes = [*range(len(info.shape))]
    del other_axes[call.attrs.axis]

    def constant(value: float) -> Expr:
        return relax.const(value, info.dtype)

    def per_channel(vector: Expr) -> Expr:
        return relax.op.expand_dims(vector, other_axes)

    deviation = relax.op.sqrt(per_channel(variance) + constant(call.attrs.epsilon))
    scale = rewriter.builder_.emit(
        (per_channel(gamma) if call.attrs.scale else constant(1.0)) / deviation
    )
    shift = (per_channel(beta) if call.attrs.center else constant(0.0)) - per_channel(mean) * scale
    return relax.Tuple([data * scale + shift, mean, variance])


@np.errstate(all="ignore")
def evaluate_constant(call: Expr, rewriter: Rewriter) -> Expr | None:
    """TVM's FoldConstant compiles a function for each shape, which takes far longer than NumPy."""
    name = ir.operator_name(call)
    if name not in (*_ARITHMETIC, *_KEEPS_VALUES, "permute_dims"):
        return None
    info = ir.tensor_info(call)
    if info is None or info.dtype not in ir.FLOAT_DTYPES:
        return None
    operands = [rewriter.current(arg) for arg in call.args[: 2 if name in _ARITHMETIC else 1]]
    if not all(map(ir.is_constant, operands)) or not all(isinstance(n, int) for n in info.shape):
        return None
    arrays = [ir.constant_array(operand) for operand in operands]
    if np.prod(info.shape, dtype=float) > max(array.size for array in arrays):
        return None  # Broadcasting may make it huge, and FoldConstant has a budget.
    if name in _ARITHMETIC:
        value = _ARITHMETIC[name](*arrays)
    elif name == "permute_dims":
        value = arrays[0].transpose(ir.permutation(call, len(info.shape)))
    else:
        value = arrays[0].reshape(list(map(int, info.shape)))
    return ir.constant(value, info.dtype)


@dataclass(frozen=True)
class _ScaledConvolution:
    """`convolution * scale + shift`, with one scale and one shift for each output channel."""

    convolution: Expr
    scale: NDArray[np.float64]
    shift: NDArray[np.float64]


@np.errstate(all="ignore")
def fold_into_weights(call: Expr, rewriter: Rewriter) -> Expr | None:
    """Moves a scaling per channel, and the shifts before it, into a convolution's weights."""
    if ir.operator_name(call) not in ("multiply", "divide"):
        return None
    if (scaled := _trace_to_convolution(call, rewriter)) is None:
        return None
    convolution = scaled.convolution
    data, weight = map(rewriter.current, convolution.args)
    array = ir.constant_array(weight)
    factors = _spread_over_weights(scaled.scale, convolution, array)
    folded = np.multiply(array, factors, out=np.empty_like(array), casting="unsafe")
    shift = scaled.shift.astype(array.dtype)
    if not (np.isfinite(folded).all() and np.isfinite(shift).all()):
        return None  # Half precision may hold the scaled output and yet not the scaled weights.
    if _has_underflowed(array, folded):
        return None
    dtype = str(array.dtype)
    result = relax.Call(convolution.op, [data, ir.constant(folded)], convolution.attrs)
    if not shift.any():
        return result
    shape = [-1 if axis == "C" else 1 for axis in convolution.attrs.out_layout]
    return relax.op.add(result, relax.const(shift.reshape(shape), dtype))


def _has_underflowed(weights: Array, folded: Array) -> bool:
    """Tells whether a weight has shrunk to where its type has fewer digits, or none."""
    has_shrunk = np.abs(folded) < np.abs(weights)
    smallest = np.finfo("float32" if folded.dtype.name == "bfloat16" else folded.dtype).tiny
    return bool((has_shrunk & (np.abs(folded) < smallest)).any())


def _trace_to_convolution(call: Expr, rewriter: Rewriter) -> _ScaledConvolution | None:
    """Follows arithmetic with constants back to a convolution that nothing else reads."""
    if is_convolution(call):
        return _unscaled(call, rewriter)
    name = ir.operator_name(call)
    if name not in ("add", "subtract", "multiply", "divide"):
        return None
    source, operand = call.args
    if name in ("add", "multiply") and ir.is_constant(rewriter.current(source)):
        source, operand = operand, source
    operand = rewriter.current(operand)
    if not ir.is_constant(operand) or not rewriter.has_one_user(source):
        return None
    if (scaled := _trace_to_convolution(rewriter.definition(source), rewriter)) is None:
        return None
    layout = scaled.convolution.attrs.out_layout
    values = _per_channel(ir.constant_array(operand), layout, len(scaled.scale))
    if values is None:
        return None
    apply = _ARITHMETIC[name]
    scale = apply(scaled.scale, values) if name in ("multiply", "divide") else scaled.scale
    shift = apply(scaled.shift, values)
    if name in ("add", "subtract") and (np.abs(shift) * _CANCELLED < np.abs(values)).all():
        return None  # As in `x + c - c`, which is there to round x.
    return replace(scaled, scale=scale, shift=shift)


def _unscaled(convolution: Expr, rewriter: Rewriter) -> _ScaledConvolution | None:
    attrs = convolution.attrs
    weight = rewriter.current(convolution.args[1])
    output, weight_info = ir.tensor_info(convolution), ir.tensor_info(weight)
    if output is None or weight_info is None or not ir.is_constant(weight):
        return None
    if output.dtype not in ir.FLOAT_DTYPES or output.dtype != weight_info.dtype:
        return None
    channels = int(output.shape[attrs.out_layout.index("C")])
    return _ScaledConvolution(convolution, np.ones(channels), np.zeros(channels))


def _per_channel(array: Array, layout: str, channels: int) -> NDArray[np.float64] | None:
    """`array` as a vector, if broadcasting it against `layout` varies along the channels alone."""
    if array.ndim > len(layout):
        return None
    for size, axis in zip(reversed(array.shape), reversed(layout), strict=False):
        if size != 1 and (axis, size) != ("C", channels):
            return None
    return array.astype(np.float64).reshape(-1)


def _spread_over_weights(
    scale: NDArray[np.float64], convolution: Expr, weight: Array
) -> NDArray[np.float64]:
    """The scale of the output channel that each weight feeds, ready to broadcast."""
    layout, groups = convolution.attrs.kernel_layout, convolution.attrs.groups
    if is_transposed(convolution):  # Here the group is told by the input channel.
        inputs_per_group = weight.shape[layout.index("I")] // groups
        table = np.repeat(scale.reshape(groups, -1), inputs_per_group, axis=0)
    else:
        table = scale.reshape(1, -1)
    by_input_and_output = table.reshape(table.shape + (1,) * (weight.ndim - 2))
    return np.moveaxis(by_input_and_output, (0, 1), (layout.index("I"), layout.index("O")))
