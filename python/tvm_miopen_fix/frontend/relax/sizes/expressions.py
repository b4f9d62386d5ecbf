"""Builds, reads and prints the scalar expressions of TVM that stand for sizes."""

import operator
from collections.abc import Iterator
from typing import Any

import tvm_ffi
from tvm import tirx

from ....tvm_compat import tir
from ..tensors import Number, Size, is_number

POLYNOMIAL = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_INFIX = {
    **{"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "FloorDiv": "//", "FloorMod": "%"},
    **{"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="},
    **{"And": "and", "Or": "or"},
}


def new_symbol(name: str) -> Size:
    return tir.size_symbol(name)


def as_expression(number: Number, float_type: str = "float32") -> Any:
    if not is_number(number):
        return number
    dtype = "bool" if isinstance(number, bool) else "int64"
    return tirx.const(number, float_type if isinstance(number, float) else dtype)


def plain(number: Number) -> Number:
    """A Python number in place of a constant expression."""
    if isinstance(number, tirx.IntImm | tirx.FloatImm):
        return bool(number.value) if type_name(number) == "bool" else number.value
    return number


def type_name(expression: Any) -> str:
    return tir.dtype_of(expression)


def kind_of(expression: Any) -> str:
    """Such as "Var", "Add" or "floor"."""
    name = type(expression).__name__.removeprefix("Size")
    return str(expression.op.name).rpartition(".")[2] if name == "Call" else name


def is_symbol(number: Number) -> bool:
    return kind_of(number) == "Var"


def operands_of(expression: Any) -> list[Any]:
    name = type(expression).__name__
    if name == "Call":
        return list(expression.args)
    if name == "Select":
        return [expression.condition, expression.true_value, expression.false_value]
    if name in ("Cast", "Not"):
        return [expression.value if name == "Cast" else expression.a]
    return [expression.a, expression.b] if name in (*_INFIX, "Min", "Max", "Mod") else []


def parts_of(number: Number) -> Iterator[Any]:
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
    if type_name(left) == "bool":  # TVM would compare them as floats, which LLVM refuses.
        return tirx.Or(tirx.And(left, right), tirx.Not(tirx.Or(left, right)))
    return tirx.EQ(left, right)


def either(left: Number, right: Number) -> Number:
    return plain(tirx.Or(as_expression(left), as_expression(right)))


def describe(number: Number, *, nested: bool = False) -> str:
    """As a user would write it."""
    if is_number(number := plain(number)):
        return str(number)
    if is_symbol(number):
        return str(number.name)
    kind = kind_of(number)
    operands = [describe(operand, nested=kind in _INFIX) for operand in operands_of(number)]
    if kind not in _INFIX:
        return f"{kind.lower()}({', '.join(operands)})"
    text = f" {_INFIX[kind]} ".join(operands)
    return f"({text})" if nested else text


def describe_shape(shape: tuple[Size, ...] | list[Size]) -> str:
    return f"[{', '.join(map(describe, shape))}]"
