"""Makes the symbolic sizes of an operator's operands agree, and converts Expand and Tile.

An image that was halved and doubled has the height `h // 2 * 2`. Added to one of height `h`, as in
a feature pyramid, it would have no shape in TVM, and nothing after it could be compiled.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from tvm import relax, te

from ..node import Node
from ..registry import converter
from ..relax.sizes.expressions import as_expression, complexity
from ..relax.tensors import Expr, Value, is_number, shape_of
from .filling import is_small, rearranged

_BROADCASTING = {
    *("Add", "And", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Equal", "Greater"),
    *("GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mod", "Mul", "Or", "Pow"),
    *("PRelu", "Sub", "Sum", "Where", "Xor"),
}


def with_agreeing_operands(node: Node) -> Node:
    """The node with operands whose sizes TVM can match."""
    if node.domain or node.op_type not in (*_BROADCASTING, "MatMul", "Gemm"):
        return node
    if node.op_type in _BROADCASTING:
        return replace(node, values=_broadcast(node))
    return replace(node, values=_factors(node))


def _broadcast(node: Node) -> list[Value]:
    shapes = [node.shape(index) for index in range(node.input_count)]
    common = node.common_shape(*shapes)
    if all(is_number(size) for shape in shapes for size in shape):
        return list(node.values)
    return [node.as_value(node.fit(tensor, common)) for tensor in node.inputs]


def _factors(node: Node) -> list[Value]:
    left, right = node.input(0), node.input(1)
    shapes = [list(shape_of(left)), list(shape_of(right))]
    if len(shapes[0]) > 2 or len(shapes[1]) > 2:
        batch = node.common_shape(shapes[0][:-2], shapes[1][:-2])
        left, right = (node.fit(x, [*batch, *shape_of(x)[-2:]]) for x in (left, right))
        shapes = [list(shape_of(left)), list(shape_of(right))]
    axes = (
        0 if node.attribute("transA") else -1,
        -1 if node.attribute("transB") or len(shapes[1]) == 1 else -2,
    )
    depth = min(shapes[0][axes[0]], shapes[1][axes[1]], key=complexity)
    shapes[0][axes[0]] = shapes[1][axes[1]] = depth
    factors = [node.with_shape(left, shapes[0]), node.with_shape(right, shapes[1])]
    if node.has(2):
        product = [shapes[0][-1 - axes[0]], shapes[1][-3 - axes[1]]]
        factors.append(node.fit(node.input(2), node.common_shape(product, node.shape(2))))
    return [node.as_value(factor) for factor in factors]


@converter("Where")
def where(node: Node) -> Expr:
    return relax.op.where(*node.inputs)


@converter("Equal")
def compare(node: Node) -> Expr:
    if node.dtype(0) == "bool":  # TVM would compare them as floats, which LLVM refuses.
        return relax.op.logical_not(relax.op.logical_xor(*node.inputs))
    return node.convert_with_tvm()


@converter("Expand")
def expand(node: Node) -> Value:
    shape = node.common_shape(node.shape(0), [node.algebra.as_size(s) for s in node.sizes(1)])
    if is_small(shape) and (known := rearranged(node, lambda a: np.broadcast_to(a, shape))):
        return known
    data = node.fit(node.input(0), shape)
    if len(shape) == len(shape_of(data)) and all(map(node.algebra.same, shape_of(data), shape)):
        return data
    return relax.op.broadcast_to(data, relax.ShapeExpr(shape))


@converter("Tile")
def tile(node: Node) -> Value:
    repeats = node.sizes(1)
    node.require(len(repeats) == len(node.shape(0)), "needs one repeat count for each axis")
    shape = [node.algebra.as_size(n * size) for n, size in zip(repeats, node.shape(0), strict=True)]
    if is_small([*repeats, *node.shape(0)]) and (
        known := rearranged(node, lambda a: np.tile(a, repeats))
    ):
        return known
    repeated = [not node.algebra.same(count, 1) for count in repeats]

    def tiled(data: Any, sizes: list[Any]) -> Any:
        def element(*index: Any) -> Any:
            parts = zip(index, data.shape, repeated, strict=True)
            return data(*(i % size if is_repeated else i for i, size, is_repeated in parts))

        return te.compute(sizes, element, "tiled")

    return node.emit_te(tiled, node.input(0), list(map(as_expression, shape)))
