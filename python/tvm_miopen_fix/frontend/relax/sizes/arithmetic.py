"""Computes a node while compiling, when its inputs are small constants or come from sizes."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir
from tvm import tirx

from ....support.arrays import Array
from ...node import Node
from ...onnx.evaluation import evaluate
from ...onnx.graph import LARGEST_SHAPE_TENSOR
from ..tensors import Known, Number, is_number
from .algebra import Algebra
from .expressions import as_expression, either, equal, plain, select

_MOST_SYMBOLIC_NUMBERS = 64
_COMPUTED_TYPES = ("bool", "int32", "int64", "float32", "float64")

# These only move numbers about. With each, the inputs that hold the numbers; others say where to.
_FIRST, _ALL = slice(0, 1), slice(None)
_MOVES = {
    **dict.fromkeys(("Flatten", "Gather", "GatherElements", "GatherND", "Reshape"), _FIRST),
    **dict.fromkeys(("Squeeze", "Transpose", "Unsqueeze"), _FIRST),
    **{"Concat": _ALL, "ScatterND": slice(0, 3, 2), "ScatterElements": slice(0, 3, 2)},
}
_REDUCTIONS = {"ReduceProd": "Mul", "ReduceSum": "Add", "ReduceMin": "Min", "ReduceMax": "Max"}
_ONLY_ON_CONSTANTS = ("CumSum", "NonZero", "Pad", "Sign")


def compute_ahead(node: Node) -> Known | None:
    """The node's output, unless the GPU has to compute it."""
    operands = [value for value in _known(node) if value is not None]
    if node.domain or not operands or len(operands) != sum(v is not None for v in node.values):
        return None
    is_symbolic = any(value.is_symbolic for value in operands)
    limit = _MOST_SYMBOLIC_NUMBERS if is_symbolic else LARGEST_SHAPE_TENSOR
    is_small = all(value.count <= limit for value in operands)
    if node.op_type in _MOVES and node.attribute("reduction", "none") == "none":
        if not is_symbolic:
            return _evaluate(node)
        return _move(node) if is_small else None
    types = {_result_type(node), *(value.dtype for value in operands)}
    if not is_small or not types.issubset(_COMPUTED_TYPES):
        return None
    if not is_symbolic:
        is_known = node.op_type in (*_ELEMENTWISE, *_REDUCTIONS, *_ONLY_ON_CONSTANTS)
        return _evaluate(node) if is_known else None
    if node.op_type in _REDUCTIONS:
        return _reduce(node)
    return _apply(node) if node.op_type in _ELEMENTWISE else None


def _known(node: Node) -> list[Known | None]:
    return [value if isinstance(value, Known) else None for value in node.values]


def _evaluate(node: Node) -> Known | None:
    arrays = [None if value is None else value.read() for value in _known(node)]
    try:
        return Known.of(evaluate(node.op_type, arrays, node.attributes, node.opset))
    except (IndexError, ValueError, TypeError, RuntimeError):
        return None  # The operator's converter knows better what is wrong.


def _move(node: Node) -> Known | None:
    """Moves the numbers' positions in a list, and then looks the numbers up."""
    numbers: list[Number] = []
    arrays: list[Array | None] = []
    for index, value in enumerate(_known(node)):
        if value is not None and index in range(node.input_count)[_MOVES[node.op_type]]:
            arrays.append(len(numbers) + np.arange(value.count).reshape(value.shape))
            numbers += value.numbers()
        elif value is not None and value.is_symbolic:
            return None
        else:
            arrays.append(node.constant(index))
    positions = evaluate(node.op_type, arrays, node.attributes, node.opset)
    return Known.of_numbers([numbers[i] for i in positions.flat], positions.shape, node.dtype(0))


def _reduce(node: Node) -> Known | None:
    if len(node.shape(0)) != 1 or node.attribute("noop_with_empty_axes"):
        return None
    combine = functools.partial(_ELEMENTWISE[_REDUCTIONS[node.op_type]], node)
    result = node.algebra.simplify(functools.reduce(combine, _expressions(_known(node)[0]).flat))
    return Known.of_numbers([result], [1] * node.attribute("keepdims", 1), node.dtype(0))


def _apply(node: Node) -> Known | None:
    values = _known(node)[: 1 if node.op_type == "CastLike" else None]
    arrays = np.broadcast_arrays(*map(_expressions, values))
    results = [
        _ELEMENTWISE[node.op_type](node, *operands)
        for operands in zip(*(array.flat for array in arrays), strict=True)
    ]
    if any(result is None for result in results):
        return None
    simplified = [node.algebra.simplify(result) for result in results]
    return Known.of_numbers(simplified, arrays[0].shape, _result_type(node))


def _expressions(value: Known | None) -> Any:
    """Integers of any width become int64, so a detour through int32 leaves no trace."""
    if value is None:
        return np.array(None)
    array = np.empty(value.count, object)
    for index, number in enumerate(value.numbers()):
        array[index] = as_expression(number, value.dtype)
    return array.reshape(value.shape)


def _result_type(node: Node) -> str:
    if node.op_type == "Cast":
        return ir.DataType(node.attribute("to")).numpy().name
    if node.op_type in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
        return "bool"
    return node.dtype(1 if node.op_type in ("Where", "CastLike") else 0)


def _is_float(node: Node) -> bool:
    return node.dtype(0).startswith("float")


def _cast(node: Node, number: Number) -> Number:
    dtype = _result_type(node)
    if dtype == "bool":
        return tirx.Not(equal(number, tirx.const(0, _own_type(node))))
    return node.algebra.to_integer(number) if dtype.startswith("int") else number.astype(dtype)


def _own_type(node: Node) -> str:
    return "int64" if node.dtype(0) == "int32" else node.dtype(0)


def _divide(node: Node, left: Number, right: Number) -> Number:
    if _is_float(node):
        return left / right
    return node.algebra.truncate_divide(plain(left), plain(right))


def _remainder(node: Node, left: Number, right: Number) -> Number:
    if _is_float(node):
        return None
    if node.attribute("fmod"):
        return left - right * _divide(node, left, right)
    if is_number(plain(right)):
        return left % right
    return left - right * node.algebra.floor_divide(plain(left), right)


def _power(node: Node, base: Number, exponent: Number) -> Number:
    if is_number(times := plain(exponent)) and times in range(1, 5):
        return functools.reduce(operator.mul, [base] * int(times))
    return tirx.power(base, exponent.astype(node.dtype(0))) if _is_float(node) else None


def _extreme(name: str) -> Callable[..., Number]:
    def choose(node: Node, *numbers: Number) -> Number:
        of_integers = Algebra.minimum if name == "min" else Algebra.maximum
        if _is_float(node):
            return functools.reduce(getattr(tirx, name), numbers)
        return functools.reduce(functools.partial(of_integers, node.algebra), map(plain, numbers))

    return choose


def _clip(node: Node, number: Number, low: Number = None, high: Number = None) -> Number:
    number = number if low is None else _extreme("max")(node, number, low)
    return number if high is None else _extreme("min")(node, number, high)


def _compare(relation: Callable[[Number, Number], Number]) -> Callable[..., Number]:
    """A model that compares sizes expects both outcomes, unless it only tests for a sign."""

    def compare(node: Node, left: Number, right: Number) -> Number:
        condition = relation(left, right)
        if any(is_number(side) and side <= 0 for side in map(plain, (left, right))):
            return node.algebra.decide(condition, with_empty_inputs=True)
        return condition

    return compare


def _plainly(function: Callable[..., Number]) -> Callable[..., Number]:
    return lambda _node, *numbers: function(*numbers)


_ELEMENTWISE: dict[str, Callable[..., Number]] = {
    **{"Cast": _cast, "CastLike": _cast, "Clip": _clip, "Div": _divide, "Mod": _remainder},
    **{"Pow": _power, "Min": _extreme("min"), "Max": _extreme("max"), "Equal": _compare(equal)},
    **{"Less": _compare(operator.lt), "LessOrEqual": _compare(operator.le)},
    **{"Greater": _compare(operator.gt), "GreaterOrEqual": _compare(operator.ge)},
    **{"Add": _plainly(operator.add), "Sub": _plainly(operator.sub)},
    **{"Mul": _plainly(operator.mul), "Neg": _plainly(operator.neg)},
    **{"Floor": _plainly(tirx.floor), "Ceil": _plainly(tirx.ceil), "Sqrt": _plainly(tirx.sqrt)},
    **{"Round": _plainly(tirx.nearbyint), "Not": _plainly(tirx.Not), "And": _plainly(tirx.And)},
    **{"Or": _plainly(either), "Xor": _plainly(lambda *both: tirx.Not(equal(*both)))},
    "Abs": lambda node, number: _extreme("max")(node, number, -number),
    "Relu": lambda node, number: _extreme("max")(node, number, tirx.const(0, _own_type(node))),
    "Reciprocal": _plainly(lambda number: 1 / number),
    "Sum": _plainly(lambda *numbers: functools.reduce(operator.add, numbers)),
    "Where": _plainly(lambda condition, *numbers: select(plain(condition), *numbers)),
}
