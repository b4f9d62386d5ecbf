"""Finds the products of symbolic sizes that could overflow, and the condition that they do not."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tvm import tirx

from ....tvm_compat import tir
from ....tvm_compat.types import PrimExpr, Size
from ...onnx.limits import MOST_ELEMENTS
from .expressions import (
    POLYNOMIAL,
    Number,
    as_expression,
    as_python,
    fingerprint,
    is_number,
    is_symbol,
    kind_of,
    operands_of,
)

# So many times `MOST_ELEMENTS`, of eight bytes each, can still be counted in 63 bits.
_HEADROOM = 2**21
_ON_REALS: dict[str, Callable[..., Number]] = {
    **POLYNOMIAL,
    "FloorDiv": operator.truediv,
    "Min": tirx.min,
    "Max": tirx.max,
}


class _Bound(NamedTuple):
    """A factor times a product of symbols, each of which counts as at least 1."""

    factor: int
    symbols: Counter[int]  # By fingerprint.


class Magnitudes:
    """The products of symbols that are known to stay within `MOST_ELEMENTS`.

    Most tensors are a small multiple of one of them, so a model needs only a few checks.
    """

    def __init__(self) -> None:
        self._products = [Counter[int]()]
        self._defined: dict[int, _Bound] = {}

    def copy(self) -> "Magnitudes":
        magnitudes = Magnitudes()
        magnitudes._products, magnitudes._defined = list(self._products), self._defined
        return magnitudes

    def may_overflow(self, shape: Sequence[Size]) -> bool:
        bound = _product([self._bound(size) for size in shape])
        return bound.factor > _HEADROOM or not any(bound.symbols <= p for p in self._products)

    def note(self, shape: Sequence[Size]) -> None:
        """Takes note of a shape that is within the limit."""
        self._products.append(Counter(fingerprint(s) for s in shape if is_symbol(s)))

    def define(self, symbol: Size, value: Size) -> None:
        """Takes note of a symbol that stands for an expression."""
        if not self.may_overflow([value]):
            self._defined[fingerprint(symbol)] = self._bound(value)

    def _bound(self, size: Number) -> _Bound:
        if is_number(size := as_python(size)):
            return _Bound(abs(int(size)), Counter())
        if is_symbol(size):
            return self._defined.get(key := fingerprint(size)) or _Bound(1, Counter([key]))
        kind, operands = kind_of(size), operands_of(size)
        if kind == "Mul":
            return _product(list(map(self._bound, operands)))
        if kind == "FloorDiv":
            bound, divisor = self._bound(operands[0]), as_python(operands[1])
            shrinks = is_number(divisor) and divisor and bound.factor <= _HEADROOM
            return bound._replace(factor=-(-bound.factor // abs(divisor))) if shrinks else bound
        if kind not in ("Add", "Sub", "Min", "Max", "Select", "FloorMod"):
            return _Bound(_HEADROOM + 1, Counter())
        left, right = map(self._bound, operands[-2:])
        return _Bound(left.factor + right.factor, left.symbols | right.symbols)


def within_limit(shape: Sequence[Size]) -> Number:
    """Returns the condition that the shape is within `MOST_ELEMENTS`, computed in floats."""
    sizes = (tirx.max(tirx.max(size, -size), _real(1)) for size in map(_real, shape))
    return functools.reduce(operator.mul, sizes) <= _real(MOST_ELEMENTS)


def _product(bounds: Sequence[_Bound]) -> _Bound:
    factor = functools.reduce(operator.mul, (max(bound.factor, 1) for bound in bounds), 1)
    return _Bound(factor, sum((bound.symbols for bound in bounds), Counter()))


def _real(size: Number) -> PrimExpr:
    """Returns about the same value in float64, where it cannot wrap around."""
    if is_number(size := as_python(size)):
        return tirx.const(float(size), "float64")
    kind, operands = kind_of(size), operands_of(size)
    if kind in _ON_REALS and not tir.dtype_of(size).startswith("float"):
        return as_expression(_ON_REALS[kind](*map(_real, operands)))
    if kind == "Select":
        return tirx.Select(operands[0], *map(_real, operands[1:]))
    return as_expression(operands[0] if kind == "Cast" else size).astype("float64")
