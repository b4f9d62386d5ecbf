"""Arithmetic inside kernels. Coordinates are float32 or integers, whatever the data's type."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size

Index = Sequence[PrimExpr]

_FAR = 2.0**30  # Outside any tensor, and inside int32.


class Indexable(Protocol):
    """A tensor inside a kernel: one of TE, or a `GlobalArray`."""

    @property
    def shape(self) -> Sequence[Size]: ...

    def __call__(self, *index: Size) -> PrimExpr: ...


def is_float(dtype: str) -> bool:
    return "float" in dtype


def real_type(dtype: str) -> str:
    """The type to interpolate or average values of `dtype` in."""
    return "float64" if dtype == "float64" else "float32"


def is_fixed(size: Size, value: int) -> bool:
    return isinstance(size, int) and size == value


def fixed_sizes(sizes: Sequence[Size]) -> list[int] | None:
    """Returns the sizes as numbers, or None if one is symbolic."""
    numbers = [size for size in sizes if isinstance(size, int)]
    return numbers if len(numbers) == len(sizes) else None


def real(position: Size) -> PrimExpr:
    """A size or an index as float32. GPUs have no instruction to convert from int64."""
    if isinstance(position, int | float):
        return te.const(position, "float32")
    return position.astype("int32").astype("float32")


def quotient(dividend: PrimExpr, divisor: float | PrimExpr) -> PrimExpr:
    """Correctly rounded to float32. Relay would multiply by a constant's rounded reciprocal."""
    if isinstance(divisor, int | float):
        return (dividend.astype("float64") * te.const(1 / divisor, "float64")).astype("float32")
    return dividend / divisor


def whole(coordinate: PrimExpr) -> PrimExpr:
    """A whole number in floating point as an index, which is defined for NaN and infinity too."""
    bounded = te.if_then_else(coordinate > -_FAR, te.min(coordinate, _FAR), -_FAR)
    return bounded.astype("int32").astype("int64")


def clamped(position: PrimExpr, size: Size) -> PrimExpr:
    return te.max(te.min(int64(position), int64(size) - 1), int64(0))


def from_either_end(position: PrimExpr, size: Size) -> PrimExpr:
    """An index of ONNX, where a negative one counts from the end.

    One that is out of range stays so, for the compiler's guard on indices to catch.
    """
    position = int64(position)
    return te.if_then_else(position < 0, position + size, position)


def reflected(place: PrimExpr, size: Size, corners: bool) -> PrimExpr:
    """Mirrors at the centres of the outer pixels, or else at their edges."""
    period = te.max(int64(size) * 2 - 2, int64(1)) if corners else int64(size) * 2
    folded = place % period
    return te.min(folded, period - folded - (0 if corners else 1))


def is_inside(positions: Index, sizes: Sequence[Size]) -> PrimExpr:
    pairs = zip(positions, sizes, strict=True)
    return te.all(*(bound for at, size in pairs for bound in (at >= 0, at < size)))


def or_zero(condition: PrimExpr, value: PrimExpr, dtype: str) -> PrimExpr:
    return te.if_then_else(condition, value, te.const(0, dtype))


def taps(extents: Iterable[Size]) -> list[PrimExpr]:
    """Axes to reduce over."""
    return [te.reduce_axis((0, extent), f"tap{axis}") for axis, extent in enumerate(extents)]


def flattened(index: Index, shape: Sequence[Size]) -> PrimExpr:
    position = int64(0)
    for at, size in zip(index, shape, strict=True):
        position = position * size + at
    return position


def broadcast_element(tensor: Indexable, index: Index) -> PrimExpr:
    """The element of a tensor that NumPy's broadcasting puts at `index`."""
    own = index[len(index) - len(tensor.shape) :]
    return tensor(
        *(te.min(int64(at), int64(n) - 1) for at, n in zip(own, tensor.shape, strict=True))
    )


def only_element(tensor: Indexable) -> PrimExpr:
    return tensor(*[0] * len(tensor.shape))


def linear_weight(distance: PrimExpr) -> PrimExpr:
    return te.max(1.0 - te.abs(distance), 0.0)


def cubic_weight(distance: PrimExpr, a: float = -0.75) -> PrimExpr:
    """Keys' cubic, whose outer piece is zero at a distance of 2."""
    d = te.min(te.abs(distance), 2.0)
    inner = ((a + 2) * d - (a + 3)) * d * d + 1.0
    return te.if_then_else(d <= 1.0, inner, (d - 1.0) * (d - 2.0) * (d - 2.0) * a)
