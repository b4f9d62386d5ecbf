"""Converts the operators that keep a tensor's elements in their order."""

from collections.abc import Sequence

import numpy as np
from tvm import relax, tirx

from ..node import Node
from ..registry import converter
from ..relax.sizes.expressions import describe_shape, equal, select
from ..relax.tensors import Expr, Size, Value, is_number


@converter("Identity")
def identity(node: Node) -> list[Value]:
    return [node.value(0)]


@converter("Reshape")
def reshape(node: Node) -> Expr:
    algebra, old = node.algebra, node.shape(0)
    given = node.sizes(1, signed=True)
    need = f"cannot reshape {describe_shape(old)} to {describe_shape(given)}"
    sizes = [_zero_replaced(node, size, axis) for axis, size in enumerate(given)]
    is_open = [algebra.decide(size < 0) for size in sizes]
    node.require(sum(flag is True for flag in is_open) <= 1, need)
    total = algebra.product(old)
    if any(flag is not False for flag in is_open):
        sizes = [algebra.as_size(select(f, 1, s)) for f, s in zip(is_open, sizes, strict=True)]
        rest = algebra.product(sizes)
        node.require(not algebra.same(rest, 0), need)
        missing = algebra.floor_divide(total, rest)
        sizes = [select(flag, missing, size) for flag, size in zip(is_open, sizes, strict=True)]
    sizes = [algebra.as_size(size) for size in sizes]
    node.require(equal(algebra.product(sizes), total), need)
    return _reshaped(node, sizes)


def _zero_replaced(node: Node, size: Size, axis: int) -> Size:
    """A 0 stands for the input's size. One that comes from a size belongs to an empty tensor."""
    old = node.shape(0)
    if node.attribute("allowzero") or axis >= len(old):
        return size
    may_stand_for_old = is_number(size) or node.numbers(1) is None
    return select(equal(size, 0), old[axis], size) if may_stand_for_old else size


@converter("Flatten")
def flatten(node: Node) -> Expr:
    shape, axis = node.shape(0), node.attribute("axis", 1)
    node.require(abs(axis) <= len(shape), f"has the axis {axis} for a rank of {len(shape)}")
    return _reshaped(node, [node.algebra.product(part) for part in (shape[:axis], shape[axis:])])


@converter("Squeeze")
def squeeze(node: Node) -> Expr:
    shape = node.shape(0)
    if node.has(1) and node.require_constant(1).size:
        axes = node.axes(node.require_constant(1).reshape(-1).tolist(), len(shape))
    else:
        axes = [axis for axis, size in enumerate(shape) if node.algebra.same(size, 1)]
        for size in shape:
            if not is_number(size):
                need = "has no axes, so its result would change rank (fix sizes with --shape)"
                node.require(tirx.Not(equal(size, 1)), need)
    ones = [1 if axis in axes else size for axis, size in enumerate(shape)]
    data = node.with_shape(node.input(0), ones)
    return relax.op.squeeze(data, axes) if axes else data


@converter("Unsqueeze")
def unsqueeze(node: Node) -> Expr:
    axes = node.require_constant(1).reshape(-1).tolist()
    counted = sorted(node.axes(axes, len(node.shape(0)) + len(axes)))
    return relax.op.expand_dims(node.input(0), counted) if counted else node.input(0)


def _reshaped(node: Node, sizes: Sequence[Size]) -> Expr:
    old = node.shape(0)
    if len(old) == len(sizes) and all(map(node.algebra.same, old, sizes)):
        return node.input(0)
    if all(map(is_number, sizes)) and 0 in sizes:  # TVM would take the 0 for the old size.
        return np.zeros(sizes, node.dtype(0))
    return relax.op.reshape(node.input(0), relax.ShapeExpr(list(sizes)))
