"""A tensor of either TVM version, with the arithmetic that converters need."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from ...offload.widening import wide_type
from ...support.arrays import Array
from .scalars import Scalar, Size, is_fixed

Expr = Any  # Of Relax or Relay.

# Weights are converted here, which saves compiling a kernel for each.
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "astype": np.ndarray.astype,
    "multiply": np.multiply,
    "permute_dims": np.transpose,
    "reshape": np.reshape,
    "subtract": np.subtract,
}


class Builder(Protocol):
    """What a TVM version supplies to build tensors with."""

    def constant(self, value: Any, dtype: str | None = None) -> "Tensor": ...

    def array_of(self, expr: Expr) -> Array | None:
        """None unless `expr` is a constant."""

    def is_constant(self, expr: Expr) -> bool: ...

    def apply(
        self, operator: str, operands: Sequence["Tensor"], *options: Any, **named: Any
    ) -> "Tensor":
        """Calls an operator by its name in Relax."""

    def compute(
        self, shape: Sequence[Size], element: Callable[..., Scalar], *args: Any
    ) -> "Tensor":
        """A kernel whose result at `index` is `element(index, *args)`.

        Tensors reach `element` as those of TE. Symbolic sizes must come through `args` too, in
        plain lists or tuples, since the kernel has symbols of its own.
        """


class Tensor:
    """Numbers that are combined with a tensor take its type."""

    def __init__(self, builder: Builder, expr: Expr, shape: Sequence[Size], dtype: str) -> None:
        self.builder = builder
        self.expr = expr
        self.shape = tuple(shape)
        self.dtype = dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def array(self) -> Array | None:
        """The values of a constant."""
        return self.builder.array_of(self.expr)

    def apply(self, operator: str, *others: "Tensor | float") -> "Tensor":
        """An elementwise operator of Relax, such as "exp" or "maximum"."""
        return self._call(operator, [self, *map(self.like, others)])

    def like(self, value: "Tensor | float") -> "Tensor":
        return value if isinstance(value, Tensor) else self.builder.constant(value, self.dtype)

    def map(self, function: Callable[[Scalar], Scalar]) -> "Tensor":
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

        def element(index: Sequence[Scalar], x: Any, first: Size) -> Scalar:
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

    def _call(self, operator: str, operands: Sequence["Tensor"], *options: Any) -> "Tensor":
        if operator in _ON_CONSTANTS and all(self.builder.is_constant(x.expr) for x in operands):
            with np.errstate(all="ignore"):
                arrays = (operand.array for operand in operands)
                return self.builder.constant(_ON_CONSTANTS[operator](*arrays, *options))
        return self.builder.apply(operator, operands, *options)


def replaced(values: Sequence[Any], position: int, value: Any) -> list[Any]:
    """A shape or an index with one entry changed."""
    return [*values[:position], value, *values[position + 1 :]]


def unwrapped(argument: Any, unwrap: Callable[[Tensor], Any]) -> Any:
    """An argument of a kernel, with `unwrap` applied to each tensor in it."""
    if isinstance(argument, list | tuple):
        return [unwrapped(each, unwrap) for each in argument]
    return unwrap(argument) if isinstance(argument, Tensor) else argument
