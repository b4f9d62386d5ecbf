"""Builds, reads and prints the scalar expressions of TVM that stand for sizes."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, cast

import tvm_ffi
from tvm import tirx

from ....tvm_compat import tir
from ....tvm_compat.types import PrimExpr, Size

# A bool, an int or a float, or such an expression of sizes. Python and TVM mix these freely.
Number: TypeAlias = Any

POLYNOMIAL = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_INFIX = {
    **{"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "FloorDiv": "//", "FloorMod": "%"},
    **{"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="},
    **{"And": "and", "Or": "or"},
}


def is_number(number: object) -> bool:
    """Tells whether it is a plain number, and not symbolic."""
    return isinstance(number, int | float)


def as_expression(number: Number, float_type: str = "float32") -> PrimExpr:
    if not is_number(number):
        return cast(PrimExpr, number)
    dtype = "bool" if isinstance(number, bool) else "int64"
    return tirx.const(number, float_type if isinstance(number, float) else dtype)


def as_python(number: Number) -> Number:
    """A Python number in place of a constant expression."""
    if isinstance(number, tirx.IntImm | tirx.FloatImm):
        return bool(number.value) if tir.dtype_of(number) == "bool" else number.value
    return number


def kind_of(expression: Number) -> str:
    """Such as "Var", "Add" or "floor"."""
    return tir.operation(expression)[0].rpartition(".")[2]


def is_symbol(number: Number) -> bool:
    return kind_of(number) == "Var"


def operands_of(expression: Number) -> list[PrimExpr]:
    return tir.operation(expression)[1]


def parts_of(number: Number) -> Iterator[Number]:
    """The expression, and all those in it."""
    yield number
    for operand in operands_of(number):
        yield from parts_of(operand)


def complexity(number: Number) -> int:
    return 0 if is_number(number) else sum(1 for _ in parts_of(number))


def fingerprint(number: Number) -> int:
    """Equal for expressions that are written alike."""
    return int(tvm_ffi.structural_hash(as_expression(number)))


def select(condition: Number, if_true: Number, if_false: Number) -> Number:
    if is_number(condition):
        return if_true if condition else if_false
    return tirx.Select(condition, as_expression(if_true), as_expression(if_false))


def equal(left: Number, right: Number) -> Number:
    """Python's `==` on expressions compares the objects."""
    if is_number(left) and is_number(right):
        return left == right
    left, right = as_expression(left), as_expression(right)
    if tir.dtype_of(left) == "bool":  # TVM would compare them as floats, which LLVM refuses.
        return tirx.Or(tirx.And(left, right), tirx.Not(tirx.Or(left, right)))
    return tirx.EQ(left, right)


def either(left: Number, right: Number) -> Number:
    return as_python(tirx.Or(as_expression(left), as_expression(right)))


def describe(number: Number, *, nested: bool = False) -> str:
    """As a user would write it."""
    if is_number(number := as_python(number)):
        return str(number)
    if is_symbol(number):
        return str(number.name)
    kind = kind_of(number)
    operands = [describe(operand, nested=kind in _INFIX) for operand in operands_of(number)]
    if kind not in _INFIX:
        return f"{kind.lower()}({', '.join(operands)})"
    text = f" {_INFIX[kind]} ".join(operands)
    return f"({text})" if nested else text


def describe_shape(shape: Sequence[Size]) -> str:
    return f"[{', '.join(map(describe, shape))}]"
