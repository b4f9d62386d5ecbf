"""Layers on quantized tensors. Those that round their result give float32 to MIOpen and rocBLAS."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...tvm_compat.tir import product
from ..onnx.padding import explicit_padding, windows_from
from .arithmetic import rounded
from .operation import Operation, Results
from .quantization import aligned, centred, dequantized, quantized, saturated
from .registry import MICROSOFT, converts
from .scalars import fixed_sizes
from .tensor import Tensor

Quantized = tuple[Tensor, Tensor, Tensor | None]  # The levels, their scale and their zero point.

_LARGEST_LEVEL = 255  # Of 8 bits, less a zero point.
_DIGIT = 16
_EXACT_IN_FLOAT32 = 2**24
_FIRST_SOFTMAX_ON_ONE_AXIS = 13


def _centred(
    op: Operation, position: int, zero_position: int, axis: int, dtype: str = "float32"
) -> Tensor:
    """An input less its zero point, which may vary along `axis`."""
    x, zero = op.input(position), op.optional(zero_position)
    return centred(x, aligned(zero, axis, x.rank) if zero else None, dtype)


def _scale(op: Operation, position: int, axis: int = 0, rank: int = 1) -> Tensor:
    return aligned(op.input(position).astype("float32"), axis, rank)


def _dequantized(op: Operation, first: int) -> Tensor:
    """From three inputs in a row: the tensor, its scale and its zero point."""
    zero = op.optional(first + 2)
    return dequantized(
        op.input(first), _scale(op, first + 1), aligned(zero, 0, 1) if zero else None
    )


def _quantized(op: Operation, x: Tensor, first: int, dtype: str) -> Tensor:
    """By two inputs in a row: the scale and the zero point."""
    zero = op.optional(first + 1)
    return quantized(x, _scale(op, first), aligned(zero, 0, 1) if zero else None, dtype)


def _requantized(op: Operation, sums: Tensor, scale: Tensor, first: int) -> Tensor:
    zero = op.input(first + 1)
    return saturated(
        sums.astype("float32") * (scale / _scale(op, first)), aligned(zero, 0, 1), zero.dtype
    )


def _convolution(op: Operation, x: Tensor, weight: Tensor) -> Tensor:
    changes = {}
    if all(isinstance(size, int) for size in x.shape[2:]):
        windows = windows_from(x.shape[2:], list(map(int, weight.shape[2:])), op.attributes)
        changes = explicit_padding(op.label, op.attributes, windows, transposed=False)
    return op.call("Conv", x, weight, **op.changed_attributes(changes))


def _sums(
    layer: Callable[[Tensor, Tensor], Tensor], x: Tensor, weights: Tensor, summed: Sequence[int]
) -> Tensor:
    """Returns a layer of centred levels as int32. It adds along the weights' `summed` axes.

    It runs in float32 where that holds every sum, if need be on two digits of `x` in turn.
    """

    def in_floats(levels: Tensor) -> Tensor:
        # Rounding undoes the error of solvers that do not multiply directly, such as Winograd's.
        return rounded(layer(levels, weights)).astype("int32")

    gain = _largest_gain(weights, summed)
    if gain * _LARGEST_LEVEL <= _EXACT_IN_FLOAT32:
        return in_floats(x)
    if gain * _DIGIT <= _EXACT_IN_FLOAT32:
        high = (x * (1 / _DIGIT)).apply("floor")
        return in_floats(high) * _DIGIT + in_floats(x - high * _DIGIT)
    return layer(x.astype("int32"), weights.astype("int32"))


def _largest_gain(weights: Tensor, summed: Sequence[int]) -> float:
    """Returns a bound on the sum of the magnitudes of the weights of one result."""
    if (array := weights.array) is not None:
        return float(np.abs(array).sum(tuple(summed), "float64").max(initial=0))
    sizes = fixed_sizes([weights.shape[axis] for axis in summed])
    return math.inf if sizes is None else math.prod(sizes) * _LARGEST_LEVEL


def _product(op: Operation, a: Tensor, b: Tensor) -> Tensor:
    return _sums(lambda *factors: op.call("MatMul", *factors), a, b, [max(b.rank - 2, 0)])


def dequantized_product(op: Operation, a: Quantized, b: Quantized) -> Tensor:
    """Returns a product in float32. Only its exact sums are scaled, and the scales broadcast."""
    levels = (
        centred(x, aligned(zero, axis, x.rank) if zero else None)
        for (x, _, zero), axis in ((a, -2), (b, -1))
    )
    sums = _product(op, *levels).astype("float32")
    # A constant without axes would be written into the kernel, which no two layers could share.
    scales = (x.reshape([1]) if sums.rank and not x.rank else x for x in (a[1], b[1]))
    return op.call("Mul", sums, op.call("Mul", *(x.astype("float32") for x in scales)))


@converts("ConvInteger")
def _integer_convolution(op: Operation) -> Results:
    """In integers, since its sums outgrow float32's 24 bits."""
    return _convolution(op, _centred(op, 0, 2, 1, "int32"), _centred(op, 1, 3, 0, "int32"))


@converts("QLinearConv")
def _quantized_convolution(op: Operation) -> Results:
    x, weights = _centred(op, 0, 2, 1), _centred(op, 3, 5, 0)
    sums = _sums(partial(_convolution, op), x, weights, range(1, weights.rank))
    if bias := op.optional(8):
        sums = sums + bias.along(1, sums.rank)
    return _requantized(op, sums, _scale(op, 1) * _scale(op, 4, 1, sums.rank), 6)


@converts("MatMulInteger")
def _integer_product(op: Operation) -> Results:
    """In integers, since the sums of a transformer's products outgrow float32's 24 bits."""
    return op.call("MatMul", _centred(op, 0, 2, -2, "int32"), _centred(op, 1, 3, -1, "int32"))


@converts("MatMulIntegerToFloat", domain=MICROSOFT)
def _scaled_integer_product(op: Operation) -> Results:
    a, b = ((op.input(k), op.input(2 + k), op.optional(4 + k)) for k in (0, 1))
    result = dequantized_product(op, a, b)
    if bias := op.optional(6):
        result = op.call("Add", result, bias.astype("float32"))
    return result.astype(op.input(2).dtype)


@converts("DynamicQuantizeMatMul", domain=MICROSOFT)
def _dynamically_quantized_product(op: Operation) -> Results:
    levels, scale, zero = op.call_for_all("DynamicQuantizeLinear", [op.input(0).widened()], 3)
    weights = op.input(1), op.input(2), op.optional(3)
    result = dequantized_product(op, (levels, scale, zero), weights)
    if bias := op.optional(4):
        result = op.call("Add", result, bias.astype("float32"))
    return result.astype(op.input(0).dtype)


@converts("QLinearMatMul")
def _quantized_product(op: Operation) -> Results:
    if "float" in op.input(0).dtype + op.input(3).dtype:
        op.refuse("has 8-bit floats, which are not supported. Quantize to 8-bit integers.")
    sums = _product(op, _centred(op, 0, 2, -2), _centred(op, 3, 5, -1))
    return _requantized(op, sums, _scale(op, 1, -2, sums.rank) * _scale(op, 4, -1, sums.rank), 6)


@converts("QGemm", domain=MICROSOFT)
def _quantized_gemm(op: Operation) -> Results:
    swap_a, swap_b = (op.attribute(name, 0) for name in ("transA", "transB"))
    a, b = _centred(op, 0, 2, 0), _centred(op, 3, 5, 0 if swap_b else 1)
    sums = _product(op, a.transpose(1, 0) if swap_a else a, b.transpose(1, 0) if swap_b else b)
    if bias := op.optional(6):
        sums = sums + bias
    scale = _scale(op, 1) * _scale(op, 4, 1, 2) * op.number("alpha", 1.0)
    return _requantized(op, sums, scale, 7) if op.optional(7) else sums.astype("float32") * scale


@converts("QLinearAdd", "QLinearMul", domain=MICROSOFT)
def _quantized_pair(op: Operation) -> Results:
    result = op.call(op.op_type.removeprefix("QLinear"), _dequantized(op, 0), _dequantized(op, 3))
    return _quantized(op, result, 6, op.input(0).dtype)


@converts(
    *("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearLeakyRelu", "QLinearSigmoid"),
    domain=MICROSOFT,
)
def _quantized_single(op: Operation) -> Results:
    attributes = dict(op.attributes)
    if attributes.pop("channels_last", 0):
        op.refuse("has its channels last. Save the model without ONNX Runtime's optimizations.")
    result = op.call(op.op_type.removeprefix("QLinear"), _dequantized(op, 0), **attributes)
    return _quantized(op, result, 3, op.input(0).dtype)


@converts("QLinearSoftmax", domain=MICROSOFT)
def _quantized_softmax(op: Operation) -> Results:
    x = _dequantized(op, 0)
    axis = op.axis(-1, x.rank)
    if op.attribute("opset") >= _FIRST_SOFTMAX_ON_ONE_AXIS:
        shares = op.call("Softmax", x, axis=axis)
    else:
        rows = x.reshape([product(x.shape[:axis]), product(x.shape[axis:])])
        shares = op.call("Softmax", rows, axis=1).reshape(x.shape)
    # ONNX Runtime divides the range from 0 to 1 into a whole number of steps.
    steps = (x.like(1) / _scale(op, 3)).apply("floor")
    return saturated(shares * steps, aligned(op.input(4), 0, 1), op.input(0).dtype)


@converts("QLinearWhere", domain=MICROSOFT)
def _quantized_choice(op: Operation) -> Results:
    result = op.call("Where", op.input(0), _dequantized(op, 1), _dequantized(op, 4))
    return _quantized(op, result, 7, op.input(1).dtype)


@converts("QLinearConcat", domain=MICROSOFT)
def _quantized_concatenation(op: Operation) -> Results:
    parts = (_dequantized(op, first) for first in range(2, op.input_count, 3))
    return _quantized(
        op, op.call("Concat", *parts, axis=op.attribute("axis")), 0, op.input(2).dtype
    )
