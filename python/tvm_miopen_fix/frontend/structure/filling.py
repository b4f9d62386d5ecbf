"""Converts the operators that make a tensor from sizes or constants."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tvm import relax, te, tirx

from ...support.arrays import Array
from ..node import Node
from ..onnx.graph import LARGEST_SHAPE_TENSOR
from ..registry import converter
from ..relax.sizes.expressions import as_expression
from ..relax.tensors import Known, Size, Value, constant, is_number

_CONSTANT_TYPES = {"value_int": "int64", "value_ints": "int64", "value": None}
_CONSTANT_TYPES |= {"value_float": "float32", "value_floats": "float32"}


def is_small(shape: Sequence[Size]) -> bool:
    return all(map(is_number, shape)) and math.prod(shape) <= LARGEST_SHAPE_TENSOR


def rearranged(node: Node, move: Callable[[Array], Array]) -> Known | None:
    """Input 0 with its elements moved by a function of NumPy, if they are known."""
    value = node.value(0)
    if not isinstance(value, Known):
        return None
    array = move(value.read())
    if value.is_symbolic:
        return Known.of_numbers(array.reshape(-1).tolist(), array.shape, value.dtype)
    return Known.of(array)


@converter("Constant")
def literal(node: Node) -> Array:
    ((name, value),) = node.attributes.items()
    if name not in _CONSTANT_TYPES:
        node.refuse(f"has a {name}, and only dense numbers are supported. Export it with those.")
    return np.asarray(value, _CONSTANT_TYPES[name])


@converter("Shape")
def shape(node: Node) -> Known:
    sizes = node.shape(0)[node.attribute("start", 0) : node.attribute("end")]
    return Known.of_numbers(sizes, [len(sizes)], "int64")


@converter("Size")
def size(node: Node) -> Known:
    return Known.of_numbers([node.algebra.product(node.shape(0))], [], "int64")


@converter("ConstantOfShape")
def constant_of_shape(node: Node) -> Value:
    value = node.attribute("value", np.zeros(1, np.float32)).reshape(())
    sizes = [node.algebra.as_size(size) for size in node.sizes(0)]
    if is_small(sizes):
        return np.full(sizes, value)
    return relax.op.broadcast_to(constant(value), relax.ShapeExpr(sizes))


@converter("Range")
def count_up(node: Node) -> Value:
    count, dtype = node.algebra.as_size(_length_of_range(node)), node.dtype(0)
    start, step = node.numbers(0), node.numbers(2)
    if start and step and is_small([count]):
        return Known.of_numbers([start[0] + i * step[0] for i in range(count)], [count], dtype)
    wide = "int64" if "int" in dtype else "float64" if dtype == "float64" else "float32"

    def numbers(first: Any, stride: Any, length: Any) -> Any:
        def element(i: Any) -> Any:
            return (_only(first).astype(wide) + i.astype(wide) * _only(stride)).astype(dtype)

        return te.compute([length], element, "range")

    return node.emit_te(numbers, node.input(0), node.input(2), as_expression(count))


def _length_of_range(node: Node) -> Size:
    algebra, is_float = node.algebra, "float" in node.dtype(0)
    known = [node.numbers(index) for index in range(3)]
    if known[2] is not None and is_number(known[2][0]):
        node.require(known[2][0] != 0, "needs a step that is not 0")
        if not is_float:
            (start,), (limit,) = (node.sizes(index, signed=True) for index in (0, 1))
            span = limit - start if known[2][0] > 0 else start - limit
            if known[1] is None and is_number(start) and start >= 0 and known[2][0] > 0:
                span = node.program.read_integers(node.input(1))[0][0] - start
            return algebra.maximum(algebra.simplify((span - 1) // abs(known[2][0]) + 1), 0)
    if all(known):
        start, limit, step = (numbers[0] for numbers in known if numbers)
        if all(map(is_number, (start, limit, step))):
            return max(math.ceil((limit - start) / step), 0)
        start, limit, step = (
            as_expression(n, "float64").astype("float64") for n in (start, limit, step)
        )
        return algebra.maximum(algebra.to_integer(tirx.ceil((limit - start) / step)), 0)

    def range_length(*bounds: Any) -> Any:
        def length(_: Any) -> Any:
            start, limit, step = (_only(bound).astype("float64") for bound in bounds)
            steps = tirx.Select(step == 0, tirx.const(-1, "float64"), (limit - start) / step)
            return tirx.Select(step == 0, steps, tirx.max(tirx.ceil(steps), 0)).astype("int64")

        return te.compute([as_expression(1)], length, "length")

    return node.read_sizes(node.emit_te(range_length, *node.inputs))[0]


def _only(tensor: Any) -> Any:
    """Exporters give scalars with and without an axis."""
    return tensor(*[0] * len(tensor.shape))
