"""Activations that TVM lacks, has in float32 only, or computes with an overflow."""

import math
from collections.abc import Callable

from ...offload.device_math.quick import quick_sigmoid
from ...offload.widening import HALF_DTYPES
from ...tvm_compat.tir import nodes
from .operation import Operation, Results
from .registry import MICROSOFT, converts
from .scalars import is_float, real_type
from .tensor import Tensor

_Function = Callable[[Operation, Tensor], Tensor]


def _activation(op_type: str) -> Callable[[_Function], _Function]:
    """Registers a function of one tensor, which gets half precision as float32."""

    def register(function: _Function) -> _Function:
        converts(op_type)(lambda op: function(op, op.input(0).widened()).astype(op.input(0).dtype))
        return function

    return register


def _exponential_below_zero(x: Tensor, alpha: float, exponent: Tensor) -> Tensor:
    # This is exp(exponent) - 1, whose digits would cancel near 0.
    less_one = (exponent * 0.5).apply("tanh") * (exponent.apply("exp") + 1)
    return x.where(x > 0, less_one * alpha)


def _softplus(x: Tensor) -> Tensor:
    return x.apply("maximum", 0) + (x.apply("abs") * -1).apply("exp").map(nodes.log1p)


@_activation("Elu")
def _elu(op: Operation, x: Tensor) -> Tensor:
    return _exponential_below_zero(x, op.number("alpha", 1.0), x)


@_activation("Celu")
def _celu(op: Operation, x: Tensor) -> Tensor:
    alpha = op.number("alpha", 1.0)
    return _exponential_below_zero(x, alpha, x / alpha)


@_activation("Selu")
def _selu(op: Operation, x: Tensor) -> Tensor:
    unscaled = _exponential_below_zero(x, op.number("alpha", 1.6732632423543772), x)
    return unscaled * op.number("gamma", 1.0507009873554805)


@_activation("Softplus")
def _plain_softplus(op: Operation, x: Tensor) -> Tensor:
    return _softplus(x)


@_activation("Mish")
def _mish(op: Operation, x: Tensor) -> Tensor:
    """Uses tanh(log(1 + e)) = e (e + 2) / (e (e + 2) + 2), where e = exp(x)."""
    root = (x * 0.5).apply("exp")  # e would be subnormal before the result is.
    e = root * root
    return x.where(x > 20, x * root * ((e + 2) / (e * (e + 2) + 2)) * root)


@_activation("Swish")
def _swish(op: Operation, x: Tensor) -> Tensor:
    scaled, dtype = x * op.number("alpha", 1.0), op.input(0).dtype
    if dtype in HALF_DTYPES:
        return x * scaled.map(lambda value: quick_sigmoid(value, dtype))
    return x * scaled.apply("sigmoid")


@_activation("Gelu")
def _gelu(op: Operation, x: Tensor) -> Tensor:
    if op.choice("approximate", "none", ("none", "tanh")) == "tanh":
        odd_part = ((x * x * 0.044715 + 1) * x * math.sqrt(2 / math.pi)).apply("tanh")
    else:
        odd_part = (x * math.sqrt(0.5)).apply("erf")
    return x * 0.5 * (odd_part + 1)


@converts("BiasGelu", "FastGelu", "Gelu", domain=MICROSOFT)
def _shifted_gelu(op: Operation) -> Results:
    x, bias = op.input(0), op.optional(1)
    shifted = op.call("Add", x.widened(), bias.widened()) if bias else x
    approximation = "tanh" if op.op_type == "FastGelu" else "none"
    return op.call("Gelu", shifted, approximate=approximation).astype(x.dtype)


@converts("QuickGelu", domain=MICROSOFT)
def _quick_gelu(op: Operation) -> Results:
    return op.call("Swish", op.input(0), alpha=op.number("alpha", 1.702))


@_activation("HardSigmoid")
def _hard_sigmoid(op: Operation, x: Tensor) -> Tensor:
    return (x * op.number("alpha", 0.2) + op.number("beta", 0.5)).clip(0, 1)


@_activation("HardSwish")
def _hard_swish(op: Operation, x: Tensor) -> Tensor:
    return x * (x * (1 / 6) + 0.5).clip(0, 1)


@_activation("ThresholdedRelu")
def _thresholded_relu(op: Operation, x: Tensor) -> Tensor:
    return x.where(x > op.number("alpha", 1.0), 0)


@_activation("LeakyRelu")
def _leaky_relu(op: Operation, x: Tensor) -> Tensor:
    return (x * op.number("alpha", 0.01)).where(x < 0, x)


@converts("Shrink")
def _shrink(op: Operation) -> Results:
    """Integers are compared and shifted as real numbers, since the attributes are."""
    dtype = op.input(0).dtype
    x = op.input(0).astype(real_type(dtype) if is_float(dtype) else "float64")
    limit, bias = op.number("lambd", 0.5), op.number("bias", 0.0)
    return (x + bias).where(x < -limit, (x - bias).where(x > limit, 0)).astype(dtype)


@converts("PRelu")
def _prelu(op: Operation) -> Results:
    x = op.input(0)
    return op.call("Mul", x, op.input(1)).where(x < 0, x)
