"""Our own float32 functions, for those that networks use most. They need no device bitcode.

TVM lets LLVM fuse any product with any sum. That ruins a formula which corrects for the rounding of
a product, such as LLVM's own for `exp`. So where rounding matters, these add no plain product to
anything, and call `_fma`.
"""

import math
from collections.abc import Callable, Sequence

from ...tvm_compat import llvm
from .ir_builder import Operand, Value, to_float32

# The GPU's instruction without LLVM's five others around it, which serve subnormal results.
BARE_EXP2 = "llvm.amdgcn.exp2.f32"
PORTABLE_EXP2 = "llvm.exp2.f32"
_FIRST_ACCURATE_LLVM = 18

_LN_2 = math.log(2)
_FRACTION_BITS = 23
_EXPONENT_BIAS = 127
_BITS_OF_SQRT_HALF = 0x3F3504F3

# Minimax polynomials, the lowest power first.
# (tanh(x) / x - 1) / x², in x², for x up to 0.625.
_TANH_NEAR_ZERO = (-0.33333284, 0.13331491, -0.053743497, 0.020650586, -0.0057170447)
# erf(x) / x - 1, in x², for x up to 1.
_ERF_NEAR_ZERO = (0.12837912, -0.37612355, 0.112804115, -0.026717708, 0.0049247895, -0.0005660156)
# log2(1 - erf(x)), in x - 1, for x from 1 to 4. It keeps falling after that.
_ERF_TAIL = (-2.6684167, -3.8072124, -1.2165194, -0.059187878, 0.01302177, -0.0016597045)
# Taylor series. (2^x - 1 - x ln 2) / x², in x.
_EXP2_SERIES = tuple(_LN_2**power / math.factorial(power) for power in range(2, 9))
# (log2((1 + x) / (1 - x)) - 2x / ln 2) / x³, in x².
_LOG2_SERIES = tuple(2 / _LN_2 / power for power in range(3, 12, 2))


def llvm_is_accurate() -> bool:
    """An older LLVM makes `exp2`, `log` and `sqrt` one instruction, which drops subnormals."""
    return llvm.major_version() >= _FIRST_ACCURATE_LLVM


def _exp(x: Value) -> Value:
    """Computes 2^n * 2^f, with a whole n that is a normal exponent, and the rest in f."""
    high, low = _split(1 / _LN_2)  # Both are positive, so an infinite x gives no NaN.
    # Adding this rounds to a whole number, and leaves the bits of 2^n's exponent at the low end.
    offset = 1.5 * 2**_FRACTION_BITS + _EXPONENT_BIAS
    shifted = _clamp(_fma(x, high, offset), offset - 126, offset + 127)
    fraction = _fma(x, low, _fma(x, high, offset - shifted))
    return _exp2(fraction) * _from_bits(_bits(shifted) << _FRACTION_BITS)


def _sigmoid(x: Value) -> Value:
    small = _exp(-abs(x))  # This cannot overflow, so subnormal results are kept.
    return small.where(x < 0, 1) / (small + 1)


def _sigmoid_for_float16(x: Value) -> Value:
    """Is good to 17 bits. Results that are subnormal in float32 may be 0."""
    return (_exp2(x * (-1 / _LN_2)) + 1).approximate_reciprocal()


def _sigmoid_for_bfloat16(x: Value) -> Value:
    """Is good to 16 bits. bfloat16 has the subnormals of float32, so the divisor is scaled down."""
    shift = 32
    divisor = _exp2(_fma(x, -1 / _LN_2, -shift)) + 2.0**-shift
    return divisor.approximate_reciprocal() * 2.0**-shift


def _tanh(x: Value) -> Value:
    square = x * x
    near_zero = _fma(abs(x), square * _polynomial(square, _TANH_NEAR_ZERO), abs(x))
    # The exponent's rounding fades as the result nears 1.
    beyond = 1 - 2 / (_exp2(abs(x) * (2 / _LN_2)) + 1)
    return _with_sign(beyond.where(abs(x) > 0.625, near_zero), x)


def _erf(x: Value) -> Value:
    near_zero = _fma(x, _polynomial(x * x, _ERF_NEAR_ZERO), x)
    beyond = _with_sign(1 - _exp2(_polynomial(abs(x) - 1, _ERF_TAIL)), x)
    return beyond.where(abs(x) > 1, near_zero)


def _log1p(x: Value) -> Value:
    """Computes log(1 + x), and scales it by what the sum's rounding did to x."""
    total = x + 1
    correction = (x / (total - 1)).where(x < 2**24, 1)
    return x.where(total.equals(1), total.call("llvm.log.f32") * correction)


def _pow(x: Value, y: Value) -> Value:
    """Follows C's `pow`. A result that float32 can hold, such as 3² or 10³, is exact."""
    base = abs(x)
    # Beyond these bounds, the power of any base but 1 is 0 or infinite.
    size = _precise_exp2(_clamp(y, -(2**32), 2**32), *_precise_log2(base))
    limit = x.like(math.inf).where((base < 1) & (y < 0) | (base > 1) & (y > 0), 0)
    size = limit.where(base.equals(0) | base.equals(math.inf), size)

    is_odd = y.equals(_trunc(y)) & _has_fraction(y * 0.5)
    result = _with_sign(size, x).where(is_odd, size)
    is_complex = (x < 0) & (x > -math.inf) & _has_fraction(y)
    result = x.like(math.nan).where(is_complex | x.compare("uno", y), result)
    return x.like(1).where(x.equals(1) | y.equals(0), result)


def pow_of_one_half(x: Value) -> Value:
    """Computes the root, but like `pow` gives 0 for -0, and infinity for -infinity."""
    return x.like(math.inf).where(x.equals(-math.inf), abs(x.call("llvm.sqrt.f32")))


def _precise_log2(x: Value) -> tuple[Value, Value]:
    """Returns log2 of a positive number as the sum of two floats, good to about 30 bits."""
    is_subnormal = x < 2**-126
    bits = _bits((x * 2**24).where(is_subnormal, x))
    # x = 2^exponent * (1 + rest), where 1 + rest is between the roots of 1/2 and 2.
    shift = (bits - _BITS_OF_SQRT_HALF) >> _FRACTION_BITS
    rest = _from_bits(bits - (shift << _FRACTION_BITS)) - 1
    exponent = shift.convert("sitofp", "float") - x.like(24).where(is_subnormal, 0)

    # 1 + rest = (1 + s) / (1 - s)
    reciprocal = 1 / (rest + 2)
    s = rest * reciprocal
    s_error = _fma(-s, rest, _fma(s, -2, rest)) * reciprocal
    square = s * s

    slope, slope_error = _split(2 / _LN_2)
    high = _fma(s, slope, exponent)
    low = _fma(s, slope_error, _fma(s, slope, exponent - high))
    low = _fma(s_error, _fma(square, slope, slope), low)
    low = _fma(s * square, _polynomial(square, _LOG2_SERIES), low)
    total = high + low
    return total, (high - total) + low


def _precise_exp2(y: Value, high: Value, low: Value) -> Value:
    """Computes 2^(y * (high + low)). The GPU's instruction, at 1 ulp, would miss exact results."""
    product = _clamp(y * high, -160, 160)
    product_error = _clamp(_fma(y, low, _fma(y, high, -product)), -0.5, 0.5)
    whole = product.call("llvm.rint.f32")
    fraction = product - whole

    slope, slope_error = _split(_LN_2)
    line = _fma(fraction, slope, 1)
    rest = _fma(fraction, slope_error, _fma(fraction, slope, 1 - line))
    rest = _fma(fraction * fraction, _polynomial(fraction, _EXP2_SERIES), rest)
    power = line + _fma(line + rest, product_error * slope, rest)

    exponent = whole.convert("fptosi", "i32")
    half = exponent >> 1  # The whole exponent may be beyond those of float32.
    return power * _power_of_two(half) * _power_of_two(exponent - half)


def _exp2(x: Value) -> Value:
    """Computes 2^x, but may give 0 for a subnormal result."""
    return x.call(BARE_EXP2 if llvm_is_accurate() else PORTABLE_EXP2)


def _power_of_two(exponent: Value) -> Value:
    return _from_bits((exponent + _EXPONENT_BIAS) << _FRACTION_BITS)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _fma(result, x, coefficient)
    return result


def _split(number: float) -> tuple[float, float]:
    """Returns a number's nearest float32, and what that leaves."""
    return to_float32(number), number - to_float32(number)


def _fma(a: Value, b: Operand, c: Operand) -> Value:
    return a.call("llvm.fma.f32", b, c)


def _clamp(x: Value, lowest: float, highest: float) -> Value:
    """Returns `x` within the bounds. NaN becomes the lower one."""
    return x.call("llvm.maxnum.f32", lowest).call("llvm.minnum.f32", highest)


def _with_sign(size: Value, sign: Value) -> Value:
    return size.call("llvm.copysign.f32", sign)


def _trunc(x: Value) -> Value:
    return x.call("llvm.trunc.f32")


def _has_fraction(x: Value) -> Value:
    return x.compare("one", _trunc(x))


def _bits(x: Value) -> Value:
    return x.convert("bitcast", "i32")


def _from_bits(bits: Value) -> Value:
    return bits.convert("bitcast", "float")


# By the name of TIR's function.
FORMULAS: dict[str, Callable[..., Value]] = {
    "erf": _erf,
    "exp": _exp,
    "larger_number": lambda left, right: left.call("llvm.maxnum.f32", right, flags="nnan"),
    "log1p": _log1p,
    "pow": _pow,
    "quick_exp2": _exp2,
    "sigmoid": _sigmoid,
    "sigmoid_for_bfloat16": _sigmoid_for_bfloat16,
    "sigmoid_for_float16": _sigmoid_for_float16,
    "tanh": _tanh,
}
