"""Turns indices into code, in 32 bits wherever their range allows."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import partial, reduce
from typing import cast

from ...offload.device_math.quick import long_division
from .code import Code, Value
from .indices import Atom, Index, Product, as_size, index

Condition = Value | bool

_INT32_LIMIT = 2**31


def integer(code: Code, value: Index) -> Value:
    """The index as an int32, or if it may not fit, as an int64."""
    return code.once(value, lambda: _sum(code, value, _width(value)))


def small_integer(code: Code, value: Index) -> Value:
    """The index as an int32, for one that fits wherever it is used, although no range proves it."""
    return code.once((value, "int32"), lambda: _sum(code, value, "int32"))


def is_negative(code: Code, value: Index) -> Condition:
    """Equivalent tests come out as one value, so the elements of a vector share a branch."""
    if value.high < 0 or value.low >= 0:
        return value.high < 0
    unit = (value - value.offset).alignment
    if unit > 1:
        return is_negative(code, value // unit)
    varying, bound = value - value.offset, -value.offset
    ((product, factor), *others) = varying.terms.items()
    if not others and len(product) == 1 and product[0].op == "div":
        whole, divisor = product[0].operands
        shifted = whole - divisor * bound if factor > 0 else divisor * (1 - bound) - whole - 1
        return is_negative(code, shifted)
    return _binary(code, "LT", "bool", varying, index(bound))


def is_less(code: Code, left: Index, right: Index) -> Condition:
    return left.is_below(right) or is_negative(code, left - right)


def all_within(code: Code, bounds: Iterable[tuple[Index, Index]]) -> Condition:
    """Tests that each value lies from 0 to below its size."""
    tests = (
        both(code, negation(code, is_negative(code, value)), is_less(code, value, size))
        for value, size in bounds
    )
    return reduce(partial(both, code), tests, cast(Condition, True))


def is_zero(code: Code, value: Index) -> Condition:
    if value.low > 0 or value.high < 0 or value.constant == 0:
        return value.constant == 0
    return _binary(code, "EQ", "bool", value - value.offset, index(-value.offset))


def both(code: Code, left: Condition, right: Condition) -> Condition:
    if isinstance(left, bool):
        return left and right
    if isinstance(right, bool):
        return right and left
    return code.apply("And", "bool", left, right)


def negation(code: Code, condition: Condition) -> Condition:
    return not condition if isinstance(condition, bool) else code.apply("Not", "bool", condition)


def repeat(code: Code, extent: Index) -> AbstractContextManager[Index]:
    """A loop from 0 to `extent`."""
    return code.loop(as_size(extent), integer(code, extent))


def _width(*values: Index) -> str:
    return "int32" if all(value.magnitude < _INT32_LIMIT for value in values) else "int64"


def _sum(code: Code, value: Index, dtype: str) -> Value:
    if value.constant is not None:
        return code.constant(dtype, value.offset)
    if value.offset:
        convert = integer if dtype == _width(value) else small_integer
        varying = code.cast(convert(code, value - value.offset), dtype)
        return code.apply("Add", dtype, varying, code.constant(dtype, value.offset))
    order = sorted(value.terms, key=lambda product: [atom.serial for atom in product])
    terms = (_term(code, product, value.terms[product], dtype) for product in order)
    return reduce(lambda total, term: code.apply("Add", dtype, total, term), terms)


def _term(code: Code, product: Product, factor: int, dtype: str) -> Value:
    factors = [code.cast(code.once(a, partial(_atom, code, a)), dtype) for a in product]
    if factor != 1:
        factors.append(code.constant(dtype, factor))
    return reduce(lambda total, value: code.apply("Mul", dtype, total, value), factors)


def _atom(code: Code, atom: Atom) -> Value:
    if isinstance(atom.source, Value):
        return atom.source
    if atom.op == "same":
        return integer(code, *atom.operands)
    dtype = _width(*atom.operands)
    if atom.op in ("min", "max"):
        return _binary(code, atom.op.title(), dtype, *atom.operands)
    if atom.operands[0].low < 0:
        return _binary(code, f"Floor{atom.op.title()}", dtype, *atom.operands)
    # Unsigned division needs no correction for the sign.
    unsigned = f"u{dtype}"
    whole, divisor = (code.cast(integer(code, operand), unsigned) for operand in atom.operands)
    if dtype == "int32" or atom.operands[1].constant is not None:
        return code.cast(code.apply(atom.op.title(), unsigned, whole, divisor), dtype)
    divide = partial(code.value, unsigned, long_division, whole, divisor)
    result = code.once((long_division, whole, divisor), divide)
    if atom.op == "mod":
        result = code.apply("Sub", unsigned, whole, code.apply("Mul", unsigned, result, divisor))
    return code.cast(result, dtype)


def _binary(code: Code, op: str, dtype: str, *operands: Index) -> Value:
    common = _width(*operands)
    return code.apply(op, dtype, *(code.cast(integer(code, o), common) for o in operands))
