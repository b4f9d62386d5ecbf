"""Finds the integer expression behind a quotient of sizes, or behind a detour through floats."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import sympy

from ....tvm_compat import tir
from ....tvm_compat.types import Size
from .expressions import POLYNOMIAL, Number, as_python, fingerprint, is_number, kind_of, operands_of

Divide = Callable[[Size, Size], Size]

_FINEST_EXACT_FRACTION = 256  # Multiples of 1/256 are exact in float32 at the sizes of tensors.


def cancel(dividend: Size, divisor: Size) -> Size | None:
    """The floor of the quotient, if the divisor's symbols cancel. TVM cannot divide polynomials."""
    atoms: dict[Any, Size] = {}

    def to_sympy(size: Size) -> Any:
        if is_number(size := as_python(size)):
            return sympy.Integer(size)
        if kind_of(size) in POLYNOMIAL:
            return POLYNOMIAL[kind_of(size)](*map(to_sympy, operands_of(size)))
        index = indices.setdefault(fingerprint(size), len(indices))
        atoms[atom := sympy.Symbol(f"atom{index}")] = size
        return atom

    def from_sympy(term: Any) -> Size:
        if term.is_Integer or term.is_Symbol:
            return int(term) if term.is_Integer else atoms[term]
        if term.is_Pow:
            return math.prod([from_sympy(term.base)] * int(term.exp))
        parts = [from_sympy(part) for part in term.args]
        return sum(parts) if term.is_Add else math.prod(parts)

    indices: dict[int, int] = {}
    quotient = sympy.factor(to_sympy(dividend) / to_sympy(divisor))
    numerator, denominator = quotient.as_numer_denom()
    return from_sympy(numerator) // int(denominator) if denominator.is_Integer else None


def whole_part(number: Number, floor_divide: Divide, truncate_divide: Divide) -> Size | None:
    """A float expression cast to an integer, in integers. None if the floats' rounding matters."""

    def exact(part: Number) -> tuple[Size, int] | None:
        """As a numerator and a power of two."""
        if is_number(part := as_python(part)):
            ratio = Fraction(part) if math.isfinite(part) else None
            is_exact = ratio is not None and ratio.denominator <= _FINEST_EXACT_FRACTION
            return ratio.as_integer_ratio() if ratio is not None and is_exact else None
        kind, operands = kind_of(part), operands_of(part)
        if not tir.dtype_of(part).startswith("float"):
            return part.astype("int64"), 1
        if kind == "Cast":
            return exact(operands[0])
        if kind in ("floor", "ceil") and (inner := quotient(operands[0])):
            top, bottom = inner
            if kind == "ceil" and not is_number(bottom):  # Its sign is not known.
                return -floor_divide(-top, bottom), 1
            return floor_divide(top if kind == "floor" else top + bottom - 1, bottom), 1
        if kind == "Div" and is_number(divisor := as_python(operands[1])) and divisor:
            kind, operands = "Mul", [operands[0], 1 / divisor]
        if kind not in POLYNOMIAL or not (left := exact(operands[0])):
            return None
        if not (right := exact(operands[1])):
            return None
        if kind == "Mul":
            return left[0] * right[0], left[1] * right[1]
        return POLYNOMIAL[kind](left[0] * right[1], right[0] * left[1]), left[1] * right[1]

    def quotient(part: Number) -> tuple[Size, Size] | None:
        """One last division may be inexact, since its rounding never crosses a whole number."""
        if kind_of(part) != "Div":
            return exact(part)
        left, right = map(exact, operands_of(part))
        if not left or not right or (is_number(right[0]) and right[0] <= 0):
            return None
        return left[0] * right[1], right[0] * left[1]

    ratio = quotient(number)
    if ratio is None:
        return None
    return ratio[0] if is_number(ratio[1]) and ratio[1] == 1 else truncate_divide(*ratio)
