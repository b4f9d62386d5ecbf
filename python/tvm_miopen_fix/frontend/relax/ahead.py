"""Computes a node while compiling, when its inputs are small constants or come from sizes."""

import functools
import operator
from collections.abc import Callable

import numpy as np
from tvm import tirx

from ...support.arrays import Array
from ..onnx.evaluation import evaluate
from ..onnx.graph import LARGEST_SHAPE_TENSOR
from .known import MOST_SYMBOLIC_NUMBERS, Known, known_of
from .operation import RelaxOperation
from .sizes.algebra import Algebra
from .sizes.expressions import (
    Number,
    as_expression,
    as_python,
    complexity,
    either,
    equal,
    is_number,
    select,
)

_COMPUTED_TYPES = ("bool", "int32", "int64", "float32", "float64")
_LONGEST_FORMULA = 512  # Each `x * x` doubles one. A longer one is left to the GPU.

# These only move numbers about. With each, the inputs that hold the numbers; others say where to.
_FIRST, _ALL = slice(0, 1), slice(None)
_MOVES = {
    **dict.fromkeys(("Flatten", "Gather", "GatherElements", "GatherND", "Reshape"), _FIRST),
    **dict.fromkeys(("Squeeze", "Transpose", "Unsqueeze"), _FIRST),
    **{"Concat": _ALL, "ScatterND": slice(0, 3, 2), "ScatterElements": slice(0, 3, 2)},
}
_REDUCTIONS = {"ReduceProd": "Mul", "ReduceSum": "Add", "ReduceMin": "Min", "ReduceMax": "Max"}
_ONLY_ON_CONSTANTS = ("CumSum", "NonZero", "Pad", "Sign")


def compute_ahead(op: RelaxOperation) -> Known | None:
    """The node's output, unless the GPU has to compute it."""
    operands = [value for value in map(known_of, op.given) if value is not None]
    if op.domain or not operands or len(operands) != sum(v is not None for v in op.given):
        return None
    is_symbolic = any(value.is_symbolic for value in operands)
    limit = MOST_SYMBOLIC_NUMBERS if is_symbolic else LARGEST_SHAPE_TENSOR
    is_small = all(value.count <= limit for value in operands)
    if op.op_type in _MOVES and op.attribute("reduction", "none") == "none":
        if not is_symbolic:
            return _evaluate(op)
        return _move(op) if is_small else None
    types = {_result_type(op), *(value.dtype for value in operands)}
    if not is_small or not types.issubset(_COMPUTED_TYPES):
        return None
    if not is_symbolic:
        is_known = op.op_type in (*_ELEMENTWISE, *_REDUCTIONS, *_ONLY_ON_CONSTANTS)
        return _evaluate(op) if is_known else None
    if op.op_type in _REDUCTIONS:
        return _reduce(op)
    return _apply(op) if op.op_type in _ELEMENTWISE else None


def _evaluate(op: RelaxOperation) -> Known | None:
    arrays = [None if value is None else value.read() for value in map(known_of, op.given)]
    try:
        return Known.of(evaluate(op.op_type, arrays, op.attributes, op.opset))
    except (IndexError, ValueError, TypeError, RuntimeError):
        return None  # The operator's converter knows better what is wrong.


def _move(op: RelaxOperation) -> Known | None:
    """Moves the numbers' positions in a list, and then looks the numbers up."""
    numbers: list[Number] = []
    arrays: list[Array | None] = []
    for index, value in enumerate(map(known_of, op.given)):
        if value is not None and index in range(op.input_count)[_MOVES[op.op_type]]:
            arrays.append(len(numbers) + np.arange(value.count).reshape(value.shape))
            numbers += value.numbers()
        elif value is not None and value.is_symbolic:
            return None
        else:
            arrays.append(value.read() if value else None)
    positions = evaluate(op.op_type, arrays, op.attributes, op.opset)
    return Known.of_numbers(
        [numbers[i] for i in positions.flat], positions.shape, op.input(0).dtype
    )


def _reduce(op: RelaxOperation) -> Known | None:
    if op.input(0).rank != 1 or op.attribute("noop_with_empty_axes", 0):
        return None
    combine = functools.partial(_ELEMENTWISE[_REDUCTIONS[op.op_type]], op)
    numbers = _expressions(known_of(op.input(0)))
    if sum(map(complexity, numbers.flat)) > _LONGEST_FORMULA:
        return None
    result = op.algebra.simplify(functools.reduce(combine, numbers.flat))
    return Known.of_numbers([result], [1] * op.attribute("keepdims", 1), op.input(0).dtype)


def _apply(op: RelaxOperation) -> Known | None:
    values = map(known_of, op.given[: 1 if op.op_type == "CastLike" else None])
    arrays = np.broadcast_arrays(*map(_expressions, values))
    if arrays[0].size > LARGEST_SHAPE_TENSOR:
        return None
    results = [
        _ELEMENTWISE[op.op_type](op, *operands)
        for operands in zip(*(array.flat for array in arrays), strict=True)
    ]
    if any(result is None or complexity(result) > _LONGEST_FORMULA for result in results):
        return None
    simplified = [op.algebra.simplify(result) for result in results]
    return Known.of_numbers(simplified, arrays[0].shape, _result_type(op))


def _expressions(value: Known | None) -> Array:
    """Integers of any width become int64, so a detour through int32 leaves no trace."""
    if value is None:
        return np.array(None)
    array = np.empty(value.count, object)
    for index, number in enumerate(value.numbers()):
        array[index] = as_expression(number, value.dtype)
    return array.reshape(value.shape)


def _result_type(op: RelaxOperation) -> str:
    if op.op_type == "Cast":
        return op.element_type("to", "")
    if op.op_type in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
        return "bool"
    return op.input(1 if op.op_type in ("Where", "CastLike") else 0).dtype


def _is_float(op: RelaxOperation) -> bool:
    return op.input(0).dtype.startswith("float")


def _cast(op: RelaxOperation, number: Number) -> Number:
    dtype = _result_type(op)
    if dtype == "bool":
        return tirx.Not(equal(number, tirx.const(0, _own_type(op))))
    return op.algebra.to_integer(number) if dtype.startswith("int") else number.astype(dtype)


def _own_type(op: RelaxOperation) -> str:
    return "int64" if op.input(0).dtype == "int32" else op.input(0).dtype


def _divide(op: RelaxOperation, left: Number, right: Number) -> Number:
    if _is_float(op):
        return left / right
    return op.algebra.truncate_divide(as_python(left), as_python(right))


def _remainder(op: RelaxOperation, left: Number, right: Number) -> Number:
    if _is_float(op):
        return None
    if op.attribute("fmod", 0):
        return left - right * _divide(op, left, right)
    if is_number(as_python(right)):
        return left % right
    return left - right * op.algebra.floor_divide(as_python(left), right)


def _power(op: RelaxOperation, base: Number, exponent: Number) -> Number:
    if is_number(times := as_python(exponent)) and times in range(1, 5):
        return functools.reduce(operator.mul, [base] * int(times))
    return tirx.power(base, exponent.astype(op.input(0).dtype)) if _is_float(op) else None


def _extreme(name: str) -> Callable[..., Number]:
    def choose(op: RelaxOperation, *numbers: Number) -> Number:
        of_integers = Algebra.minimum if name == "min" else Algebra.maximum
        if _is_float(op):
            return functools.reduce(getattr(tirx, name), numbers)
        return functools.reduce(functools.partial(of_integers, op.algebra), map(as_python, numbers))

    return choose


def _clip(op: RelaxOperation, number: Number, low: Number = None, high: Number = None) -> Number:
    number = number if low is None else _extreme("max")(op, number, low)
    return number if high is None else _extreme("min")(op, number, high)


def _compare(relation: Callable[[Number, Number], Number]) -> Callable[..., Number]:
    """A model that compares sizes expects both outcomes, unless it only tests for a sign."""

    def compare(op: RelaxOperation, left: Number, right: Number) -> Number:
        condition = relation(left, right)
        if any(is_number(side) and side <= 0 for side in map(as_python, (left, right))):
            return op.algebra.decide(condition, with_empty_inputs=True)
        return condition

    return compare


def _of_numbers(function: Callable[..., Number]) -> Callable[..., Number]:
    return lambda _op, *numbers: function(*numbers)


_ELEMENTWISE: dict[str, Callable[..., Number]] = {
    **{"Cast": _cast, "CastLike": _cast, "Clip": _clip, "Div": _divide, "Mod": _remainder},
    **{"Pow": _power, "Min": _extreme("min"), "Max": _extreme("max"), "Equal": _compare(equal)},
    **{"Less": _compare(operator.lt), "LessOrEqual": _compare(operator.le)},
    **{"Greater": _compare(operator.gt), "GreaterOrEqual": _compare(operator.ge)},
    **{"Add": _of_numbers(operator.add), "Sub": _of_numbers(operator.sub)},
    **{"Mul": _of_numbers(operator.mul), "Neg": _of_numbers(operator.neg)},
    **{
        "Floor": _of_numbers(tirx.floor),
        "Ceil": _of_numbers(tirx.ceil),
        "Sqrt": _of_numbers(tirx.sqrt),
    },
    **{
        "Round": _of_numbers(tirx.nearbyint),
        "Not": _of_numbers(tirx.Not),
        "And": _of_numbers(tirx.And),
    },
    **{"Or": _of_numbers(either), "Xor": _of_numbers(lambda *both: tirx.Not(equal(*both)))},
    "Abs": lambda op, number: _extreme("max")(op, number, -number),
    "Relu": lambda op, number: _extreme("max")(op, number, tirx.const(0, _own_type(op))),
    "Reciprocal": _of_numbers(lambda number: 1 / number),
    "Sum": _of_numbers(lambda *numbers: functools.reduce(operator.add, numbers)),
    "Where": _of_numbers(lambda condition, *numbers: select(as_python(condition), *numbers)),
}
