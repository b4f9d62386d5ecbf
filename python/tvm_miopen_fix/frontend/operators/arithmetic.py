"""Elementwise operators whose types, rounding or optional inputs TVM gets wrong."""

import functools
import math

import numpy as np
from tvm import te

from ...offload.stock_formulas import remainder
from ...tvm_compat.tir import is_nan
from ...tvm_compat.types import PrimExpr
from .operation import Operation, Results
from .registry import converts
from .scalars import Index, broadcast_element, is_float, real_type, taps
from .tensor import Tensor

_LARGEST_MULTIPLIED_POWER = 4
_MOST_FACTORS = 64


def rounded(x: Tensor) -> Tensor:
    """Halves go to the even neighbour. TVM's `round` differs from one version to the next."""
    return x.map(te.nearbyint)


@converts("Round")
def _round(op: Operation) -> Results:
    x = op.input(0)
    return rounded(x.widened()).astype(x.dtype)


@converts("Pow")
def _pow(op: Operation) -> Results:
    base, exponent = op.inputs
    fixed = exponent.array
    if fixed is not None and fixed.size == 1 and exponent.rank <= base.rank:
        if fixed.item() in range(1, _LARGEST_MULTIPLIED_POWER + 1):
            return functools.reduce(Tensor.__mul__, [base.widened()] * int(fixed.item())).astype(
                base.dtype
            )
        if fixed.item() == 0.5 and is_float(base.dtype):
            return base.apply("power", 0.5)  # As a scalar, it makes the kernel take a root.
    base, exponent = op.broadcast(base, exponent)
    if is_float(base.dtype):
        dtype = real_type(base.dtype)
        return base.astype(dtype).apply("power", exponent.astype(dtype)).astype(base.dtype)
    if not is_float(exponent.dtype):
        return _integer_power(op, base, exponent.astype("int64"))
    exponent = exponent.astype("float64")
    # A root may fall just short of the whole number that it is.
    root = base.astype("float64").apply("power", exponent) * (1 + 2.0**-50)
    whole = exponent.clip(-(2.0**62), 2.0**62).astype("int64")
    is_whole = whole.astype("float64").apply("equal", exponent)
    return _integer_power(op, base, whole).where(is_whole, root.astype(base.dtype))


def _integer_power(op: Operation, base: Tensor, exponent: Tensor) -> Tensor:
    """Multiplies the power out, since no float holds every int64."""
    zero, one = te.const(0, base.dtype), te.const(1, base.dtype)
    product = te.comm_reducer(lambda left, right: left * right, lambda _: one)

    def power(index: Index, bases: te.Tensor, exponents: te.Tensor) -> PrimExpr:
        x, n = broadcast_element(bases, index), broadcast_element(exponents, index)
        # Only 0, 1 and -1 have a longer or a negative power that is whole and fits.
        count = te.if_then_else(te.all(n >= 0, n < _MOST_FACTORS), n, _MOST_FACTORS - (n & 1))
        factor = te.if_then_else(te.all(n < 0, te.abs(x) != one), zero, x)
        (step,) = taps([_MOST_FACTORS])
        return product(te.if_then_else(step < count, factor, one), step)

    return op.compute((base.astype("int64") + exponent).shape, power, base, exponent)


@converts("Neg")
def _negative(op: Operation) -> Results:
    """TVM subtracts from 0, which loses the sign of a zero."""
    x = op.input(0)
    return x * -1 if is_float(x.dtype) else x.apply("negative")


@converts("Sign")
def _sign(op: Operation) -> Results:
    x = op.input(0)
    if x.dtype.startswith("uint"):
        return x.apply("minimum", 1)
    return x.apply("sign").where(x.apply("equal", x), x) if is_float(x.dtype) else x.apply("sign")


@converts("IsNaN")
def _is_nan(op: Operation) -> Results:
    return op.input(0).map(is_nan)


@converts("Mod")
def _mod(op: Operation) -> Results:
    dividend, divisor = op.broadcast(*(x.widened() for x in op.inputs))
    floored, shape = not op.attribute("fmod", 0), (dividend + divisor).shape

    def element(index: Index, left: te.Tensor, right: te.Tensor) -> PrimExpr:
        a, b = broadcast_element(left, index), broadcast_element(right, index)
        return remainder(a, b, floored=floored)

    return op.compute(shape, element, dividend, divisor).astype(op.input(0).dtype)


@converts("Max", "Min", "Mean", "Sum")
def _combine(op: Operation) -> Results:
    operator = {"Max": "maximum", "Min": "minimum"}.get(op.op_type, "add")
    result, *others = op.broadcast(*(x.widened() for x in op.inputs))
    for other in others:
        result = result.apply(operator, other)
    if op.op_type == "Mean":
        result = result / op.input_count
    return result.astype(op.input(0).dtype)


@converts("Clip")
def _clip(op: Operation) -> Results:
    x = op.input(0)
    for position, operator in ((1, "maximum"), (2, "minimum")):
        if bound := op.optional(position):
            fixed = bound.array
            if fixed is None or not math.isnan(fixed.item()):
                bound = bound.astype(x.dtype)  # Those of an upgraded Clip are always float32.
                x = x.apply(operator, bound.reshape([]) if bound.rank else bound)
    return x


@converts("IsInf")
def _is_inf(op: Operation) -> Results:
    x = op.input(0).widened()
    signs = [
        sign
        for sign, name in ((1, "positive"), (-1, "negative"))
        if op.attribute(f"detect_{name}", 1)
    ]
    if not signs:
        return x < -math.inf
    return (x.apply("abs") if len(signs) == 2 else x * signs[0]).apply("equal", math.inf)


@converts("Dropout")
def _dropout(op: Operation) -> Results:
    x, ratio, training = op.input(0), op.optional(1), op.optional(2)
    if training and op.required_constant(2, "training_mode").any():
        fixed = ratio.array if ratio else None
        if fixed is None or fixed.any():
            op.refuse("drops values, as in training. Export the model in evaluation mode.")
    return [x, op.filled(x.shape, True, "bool") if op.wants(1) else None]


@converts("BitShift")
def _bit_shift(op: Operation) -> Results:
    """A shift that is negative or wider than the type moves all bits out."""
    x, amounts = op.broadcast(*op.inputs)
    to_the_left = op.choice("direction", "LEFT", ("LEFT", "RIGHT")) == "LEFT"
    width = np.iinfo(x.dtype).bits

    def shifted(index: Index, values: te.Tensor, shifts: te.Tensor) -> PrimExpr:
        value, shift = broadcast_element(values, index), broadcast_element(shifts, index)
        zero, last = te.const(0, x.dtype), te.const(width - 1, x.dtype)
        fits = te.all(shift >= zero, shift <= last)
        if to_the_left:
            return te.if_then_else(fits, value << shift, zero)
        return te.if_then_else(fits, value >> shift, zero if x.dtype[0] == "u" else value >> last)

    return op.compute((x + amounts).shape, shifted, x, amounts)
