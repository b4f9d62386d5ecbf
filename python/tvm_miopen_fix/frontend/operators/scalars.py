"""Arithmetic inside kernels. Coordinates are float32 or integers, whatever the data's type."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from tvm import te

Scalar = Any  # An expression of TIR.
Size = Any  # An int, or an int64 expression of symbols.
Index = Sequence[Scalar]

_FAR = 2.0**30  # Outside any tensor, and inside int32.


def is_float(dtype: str) -> bool:
    return "float" in dtype


def real_type(dtype: str) -> str:
    """The type to interpolate or average values of `dtype` in."""
    return "float64" if dtype == "float64" else "float32"


def is_fixed(size: Size, value: int) -> bool:
    return isinstance(size, int) and size == value


def product(factors: Iterable[Any]) -> Any:
    factors = list(factors)
    return functools.reduce(operator.mul, factors) if factors else 1


def integer(value: Size) -> Scalar:
    return te.const(value, "int64") if isinstance(value, int) else value.astype("int64")


def real(position: Size) -> Scalar:
    """A size or an index as float32. GPUs have no instruction to convert from int64."""
    if isinstance(position, int | float):
        return te.const(position, "float32")
    return position.astype("int32").astype("float32")


def quotient(dividend: Scalar, divisor: Any) -> Scalar:
    """Correctly rounded to float32. Relay would multiply by a constant's rounded reciprocal."""
    if isinstance(divisor, int | float):
        return (dividend.astype("float64") * te.const(1 / divisor, "float64")).astype("float32")
    return dividend / divisor


def whole(coordinate: Scalar) -> Scalar:
    """A whole number in floating point as an index, which is defined for NaN and infinity too."""
    bounded = te.if_then_else(coordinate > -_FAR, te.min(coordinate, _FAR), -_FAR)
    return bounded.astype("int32").astype("int64")


def clamped(position: Scalar, size: Size) -> Scalar:
    return te.max(te.min(integer(position), integer(size) - 1), integer(0))


def from_either_end(position: Scalar, size: Size) -> Scalar:
    """An index of ONNX, where a negative one counts from the end.

    One that is out of range stays so, for the compiler's guard on indices to catch.
    """
    position = integer(position)
    return te.if_then_else(position < 0, position + size, position)


def reflected(place: Scalar, size: Size, corners: bool) -> Scalar:
    """Mirrors at the centres of the outer pixels, or else at their edges."""
    period = te.max(integer(size) * 2 - 2, integer(1)) if corners else integer(size) * 2
    folded = place % period
    return te.min(folded, period - folded - (0 if corners else 1))


def is_inside(positions: Index, sizes: Sequence[Size]) -> Scalar:
    pairs = zip(positions, sizes, strict=True)
    return te.all(*(bound for at, size in pairs for bound in (at >= 0, at < size)))


def or_zero(condition: Scalar, value: Scalar, dtype: str) -> Scalar:
    return te.if_then_else(condition, value, te.const(0, dtype))


def taps(extents: Iterable[Size]) -> list[Any]:
    """Axes to reduce over."""
    return [te.reduce_axis((0, extent), f"tap{axis}") for axis, extent in enumerate(extents)]


def flattened(index: Index, shape: Sequence[Size]) -> Scalar:
    position = integer(0)
    for at, size in zip(index, shape, strict=True):
        position = position * size + at
    return position


def unflattened(position: Scalar, shape: Sequence[Size]) -> list[Scalar]:
    index = []
    for size in reversed(shape[1:]):
        index.append(position % size)
        position = position // size
    return [position, *reversed(index)] if len(shape) else []


def broadcast_element(tensor: Any, index: Index) -> Scalar:
    """The element of a tensor that NumPy's broadcasting puts at `index`."""
    own = index[len(index) - len(tensor.shape) :]
    return tensor(
        *(te.min(integer(at), integer(n) - 1) for at, n in zip(own, tensor.shape, strict=True))
    )


def only_element(tensor: Any) -> Scalar:
    return tensor(*[0] * len(tensor.shape))


def linear_weight(distance: Scalar) -> Scalar:
    return te.max(1.0 - te.abs(distance), 0.0)


def cubic_weight(distance: Scalar, a: float = -0.75) -> Scalar:
    """Keys' cubic, whose outer piece is zero at a distance of 2."""
    d = te.min(te.abs(distance), 2.0)
    inner = ((a + 2) * d - (a + 3)) * d * d + 1.0
    return te.if_then_else(d <= 1.0, inner, (d - 1.0) * (d - 2.0) * (d - 2.0) * a)
