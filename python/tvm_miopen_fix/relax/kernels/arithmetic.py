"""Single operations, on operands that may be known while compiling."""

from collections.abc import Sequence
from functools import partial

from ...offload.device_math.quick import quick_sigmoid
from ...offload.widening import HALF_DTYPES, wide_type
from . import indices, integers
from .code import Code, Value
from .indices import Index
from .sizes import index_arithmetic
from .stages import Formula

Scalar = Index | Value | bool

# These depend on how a number is stored.
_BITWISE = ("tirx.reinterpret", "tirx.nextafter")


def as_value(code: Code, scalar: Scalar, dtype: str) -> Value:
    if isinstance(scalar, bool):
        scalar = code.constant("bool", scalar)
    elif isinstance(scalar, Index):
        known = scalar.constant
        if known is not None and dtype == "int64":
            return code.constant(dtype, known)
        scalar = integers.integer(code, scalar)
    return code.cast(scalar, wide_type(dtype))


def as_condition(scalar: Scalar) -> integers.Condition:
    assert not isinstance(scalar, Index)
    return scalar


def apply(code: Code, formula: Formula, operands: Sequence[Scalar]) -> Scalar:
    """Applies the formula's last operation."""
    op, dtype = formula.op, wide_type(formula.dtype)
    known = [operand for operand in operands if isinstance(operand, Index)]
    if len(known) == len(operands):
        if (result := index_arithmetic(formula, known)) is not None:
            return result
        if op in ("LT", "LE", "GT", "GE", "EQ", "NE"):
            return _compare(code, op, *known)
    if op == "constant":
        return bool(formula.number) if dtype == "bool" else code.constant(dtype, formula.number)
    if op in ("And", "Or", "Not"):
        return _logic(code, op, *map(as_condition, operands))
    if op == "Select":
        return select(code, as_condition(operands[0]), operands[1], operands[2], dtype)
    if op == "Cast":
        (source,) = operands
        if not isinstance(source, Value):  # Straight from 32 bits, where the index has no more.
            source = as_value(code, source, dtype)
        if source.dtype != formula.dtype:
            source = code.apply_to_data("Cast", formula.dtype, source)
        return code.cast(source, dtype)
    types = [operand.dtype for operand in formula.operands]
    values = [as_value(code, *pair) for pair in zip(operands, types, strict=True)]
    if op in _BITWISE and not {formula.dtype, *types}.isdisjoint(HALF_DTYPES):
        return code.cast(code.apply(op, formula.dtype, *map(code.cast, values, types)), dtype)
    if op == "tirx.sigmoid" and formula.dtype in HALF_DTYPES:
        build = partial(quick_sigmoid, rounded_to=formula.dtype)
        return code.once((op, formula.dtype, *values), lambda: code.value(dtype, build, *values))
    return code.apply_to_data(op, dtype, *values)


def select(
    code: Code, condition: integers.Condition, chosen: Scalar, otherwise: Scalar, dtype: str
) -> Scalar:
    if isinstance(condition, bool):
        return chosen if condition else otherwise
    if isinstance(chosen, Index) and isinstance(otherwise, Index):
        pair = [integers.integer(code, operand) for operand in (chosen, otherwise)]
        common = max(value.dtype for value in pair)
        value = code.select(condition, *(code.cast(value, common) for value in pair))
        low, high = min(chosen.low, otherwise.low), max(chosen.high, otherwise.high)
        return computed_index(code, value, low, high)
    return code.select(condition, as_value(code, chosen, dtype), as_value(code, otherwise, dtype))


def computed_index(code: Code, value: Value, low: int, high: int) -> Index:
    """Returns a value whose range is known as an index."""
    result = code.once((value, low, high), lambda: indices.given(value, low, high))
    code.varying |= result.roots
    return result


def as_coordinate(code: Code, scalar: Scalar, size: Index) -> Index:
    """Returns a coordinate. One that comes from data is clamped, so it cannot read outside."""
    if isinstance(scalar, Index):
        return scalar
    value = as_value(code, scalar, "int64")
    last = indices.maximum(size - 1, indices.index(0))
    value = code.apply("Min", "int64", value, as_value(code, last, "int64"))
    value = code.apply("Max", "int64", value, code.constant("int64", 0))
    return computed_index(code, value, 0, last.high)


def _compare(code: Code, op: str, left: Index, right: Index) -> integers.Condition:
    if op in ("EQ", "NE"):
        equal = integers.is_zero(code, left - right)
        return equal if op == "EQ" else integers.negation(code, equal)
    if op in ("GT", "GE"):
        left, right = right, left
    return integers.is_less(code, left, right + int(op in ("LE", "GE")))


def _logic(code: Code, op: str, *operands: integers.Condition) -> integers.Condition:
    if op == "Not":
        return integers.negation(code, *operands)
    if op == "And":
        return integers.both(code, *operands)
    unknown = [operand for operand in operands if isinstance(operand, Value)]
    if any(operand is True for operand in operands) or not unknown:
        return any(operand is True for operand in operands)
    return unknown[0] if len(unknown) == 1 else code.apply("Or", "bool", *unknown)
