"""The tensors that converters take and give: Relax expressions, and values known ahead."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ...support.arrays import Array
from ...tvm_compat import ir

constant = ir.constant

Expr: TypeAlias = Any  # An expression of Relax.
Size: TypeAlias = Any  # An int, or an int64 expression of the model's symbolic sizes.
Number: TypeAlias = Any  # A bool, an int or a float, or such an expression of the symbolic sizes.


class Known:
    """A tensor that needs no GPU: a constant, or a few numbers computed from symbolic sizes."""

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
        return constant(self.read())


@dataclass(frozen=True)
class Container:
    """A sequence of tensors, or an optional value. How many it holds is known while compiling."""

    items: tuple["Value", ...]


Value: TypeAlias = Known | Container | Expr


def is_number(number: Number) -> bool:
    """Whether it is a plain number, and not symbolic."""
    return isinstance(number, int | float)


def shape_of(tensor: Value) -> tuple[Size, ...]:
    return tensor.shape if isinstance(tensor, Known) else _info(tensor).shape


def dtype_of(tensor: Value) -> str:
    return tensor.dtype if isinstance(tensor, Known) else _info(tensor).dtype


def _info(tensor: Expr) -> ir.TensorInfo:
    if (info := ir.tensor_info(tensor)) is None:
        raise TypeError(f"Expected a tensor of a known shape, but got {ir.type_of(tensor)}")
    return info
