"""Tensors whose elements are known without the GPU."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ...support.arrays import Array
from ...tvm_compat import ir
from ...tvm_compat.types import Expr
from ..operators.tensor import Builder, Tensor
from .sizes.expressions import Number, is_number

MOST_SYMBOLIC_NUMBERS = 64  # A larger tensor of sizes is left to the GPU.


class Known:
    """The elements of a constant, or a few numbers that are computed from symbolic sizes."""

    def __init__(
        self, read: Callable[[], Array], shape: Sequence[int], dtype: str, is_symbolic: bool = False
    ) -> None:
        self.read = read  # Weights are not kept, since TVM has a copy of its own.
        self.shape = tuple(shape)
        self.dtype = dtype
        self.is_symbolic = is_symbolic

    @classmethod
    def of(cls, array: Array) -> "Known":
        return cls(lambda: array, array.shape, array.dtype.name)

    @classmethod
    def of_numbers(cls, numbers: Sequence[Number], shape: Sequence[int], dtype: str) -> "Known":
        if all(map(is_number, numbers)):
            return cls.of(np.array(numbers).astype(dtype).reshape(shape))
        array = np.empty(len(numbers), object)
        for index, number in enumerate(numbers):
            array[index] = number
        return cls(lambda: array.reshape(shape), shape, dtype, is_symbolic=True)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def numbers(self) -> list[Number]:
        return list(self.read().reshape(-1).tolist())

    @functools.cached_property
    def as_constant(self) -> Expr:
        return ir.constant(self.read())


class KnownTensor(Tensor):
    """A tensor that becomes a constant or a kernel of the program only if the GPU reads it."""

    def __init__(self, builder: Builder, known: Known, emit: Callable[[Known], Expr]) -> None:
        self.builder, self.known, self._emit = builder, known, emit
        self.shape, self.dtype = known.shape, known.dtype
        self.read = None if known.is_symbolic else known.read

    @functools.cached_property
    def expr(self) -> Expr:  # type: ignore[override]
        return self._emit(self.known)

    def for_builder(self, builder: Builder) -> Tensor:
        """Forgets the expression, which may belong to a branch."""
        return KnownTensor(builder, self.known, self._emit)


def known_of(value: object) -> Known | None:
    return value.known if isinstance(value, KnownTensor) else None


def numbers_of(value: object) -> list[Number] | None:
    """Returns a tensor's elements, as numbers or expressions. None if they come from data."""
    return value.known.numbers() if isinstance(value, KnownTensor) else None
