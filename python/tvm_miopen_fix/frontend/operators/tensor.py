"""A tensor of either TVM version, with the arithmetic that converters need."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np
from numpy.typing import ArrayLike
from tvm import te

from ...offload.widening import wide_type
from ...support.arrays import Array
from ...tvm_compat.tir import product
from ...tvm_compat.types import Expr, PrimExpr, Size
from .scalars import is_fixed

_Entry = TypeVar("_Entry")


# Weights are converted here, which saves compiling a kernel for each.
_ON_CONSTANTS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "astype": np.ndarray.astype,
    "multiply": np.multiply,
    "permute_dims": np.transpose,
    "reshape": np.reshape,
    "subtract": np.subtract,
}


class Builder(Protocol):
    """What a TVM version supplies to build tensors with."""

    def constant(self, value: ArrayLike, dtype: str | None = None) -> "Tensor": ...

    def apply(
        self, operator: str, operands: Sequence["Tensor"], *options: object, **named: object
    ) -> "Tensor":
        """Calls an operator by its name in Relax."""

    def compute(
        self, shape: Sequence[Size], element: Callable[..., PrimExpr], *args: object
    ) -> "Tensor":
        """A kernel whose result at `index` is `element(index, *args)`.

        Tensors reach `element` as those of TE. Symbolic sizes must come through `args` too, in
        plain lists or tuples, since the kernel has symbols of its own.
        """


class Tensor:
    """Numbers that are combined with a tensor take its type."""

    def __init__(
        self,
        builder: Builder,
        expr: Expr,
        shape: Sequence[Size],
        dtype: str,
        read: Callable[[], Array] | None = None,
    ) -> None:
        self.builder, self.expr, self.shape, self.dtype = builder, expr, tuple(shape), dtype
        self.read = read  # Gives the elements of a constant.

    def for_builder(self, builder: Builder) -> "Tensor":
        tensor = copy.copy(self)
        tensor.builder = builder
        return tensor

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def array(self) -> Array | None:
        """The values of a constant."""
        return self.read() if self.read else None

    def apply(self, operator: str, *others: "Tensor | float") -> "Tensor":
        """An elementwise operator of Relax, such as "exp" or "maximum"."""
        operands = list(map(self.like, others))
        if operator == "power" and _is_inlined_exponent(operands[0]):
            power = self._call(operator, [self, operands[0].reshape([1])])
            return power if self.rank else power.reshape([])
        return self._call(operator, [self, *operands])

    def like(self, value: "Tensor | float") -> "Tensor":
        return value if isinstance(value, Tensor) else self.builder.constant(value, self.dtype)

    def map(self, function: Callable[[PrimExpr], PrimExpr]) -> "Tensor":
        return self.builder.compute(self.shape, lambda index, x: function(x(*index)), self)

    def astype(self, dtype: str) -> "Tensor":
        return self if dtype == self.dtype else self._call("astype", [self], dtype)

    def widened(self) -> "Tensor":
        """In float32, if it is in half precision."""
        return self.astype(wide_type(self.dtype))

    def reshape(self, shape: Sequence[Size]) -> "Tensor":
        if any(is_fixed(size, 0) for size in shape):  # TVM would take the 0 for the old size.
            return self.builder.compute(shape, lambda _, zero: zero(), self.like(0))
        return self._call("reshape", [self], list(shape))

    def flat(self) -> "Tensor":
        return self.reshape([product(self.shape)])

    def along(self, axis: int, rank: int) -> "Tensor":
        """A vector or a scalar, shaped to broadcast along one axis of a tensor of `rank`."""
        (length,) = self.shape or (1,)
        return self.reshape([length if each == axis else 1 for each in range(rank)])

    def transpose(self, *axes: int) -> "Tensor":
        return (
            self if list(axes) == sorted(axes) else self._call("permute_dims", [self], list(axes))
        )

    def narrow(self, axis: int, start: Size, length: Size) -> "Tensor":
        """`length` entries of an axis from `start` on."""
        if isinstance(start, int) and isinstance(length, int) and (array := self.array) is not None:
            return self.builder.constant(array.take(range(start, start + length), axis))

        def element(index: Sequence[PrimExpr], x: te.Tensor, first: Size) -> PrimExpr:
            return x(*replaced(index, axis, index[axis] + first))

        return self.builder.compute(replaced(self.shape, axis, length), element, self, start)

    def reduce(self, operator: str, axes: Sequence[int], keep: bool = True) -> "Tensor":
        return self._call(operator, [self], list(axes), keep) if axes else self

    def clip(self, low: "Tensor | float", high: "Tensor | float") -> "Tensor":
        return self.apply("maximum", low).apply("minimum", high)

    def where(self, condition: "Tensor", otherwise: "Tensor | float") -> "Tensor":
        return self._call("where", [condition, self, self.like(otherwise)])

    def __add__(self, other: "Tensor | float") -> "Tensor":
        return self.apply("add", other)

    def __sub__(self, other: "Tensor | float") -> "Tensor":
        return self.apply("subtract", other)

    def __mul__(self, other: "Tensor | float") -> "Tensor":
        return self.apply("multiply", other)

    def __truediv__(self, other: "Tensor | float") -> "Tensor":
        return self.apply("divide", other)

    def __lt__(self, other: "Tensor | float") -> "Tensor":
        return self.apply("less", other)

    def __gt__(self, other: "Tensor | float") -> "Tensor":
        return self.apply("greater", other)

    def _call(self, operator: str, operands: Sequence["Tensor"], *options: object) -> "Tensor":
        if operator in _ON_CONSTANTS and all(operand.read for operand in operands):
            with np.errstate(all="ignore"):
                arrays = (operand.array for operand in operands)
                return self.builder.constant(_ON_CONSTANTS[operator](*arrays, *options))
        return self.builder.apply(operator, operands, *options)


def _is_inlined_exponent(exponent: Tensor) -> bool:
    """TVM prints a warning for a scalar exponent from 3 on. A vector stays out of its sight."""
    return not exponent.rank and (array := exponent.array) is not None and bool(array >= 3)


def replaced(values: Sequence[_Entry], position: int, value: _Entry) -> list[_Entry]:
    """A shape or an index with one entry changed."""
    return [*values[:position], value, *values[position + 1 :]]


def unwrapped(argument: object, unwrap: Callable[[Tensor], object]) -> Any:
    """An argument of a kernel, with `unwrap` applied to each tensor in it."""
    if isinstance(argument, list | tuple):
        return [unwrapped(each, unwrap) for each in argument]
    return unwrap(argument) if isinstance(argument, Tensor) else argument
