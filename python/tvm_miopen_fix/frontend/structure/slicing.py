"""Converts the operators that cut tensors apart and join them."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from tvm import relax, te

from ..node import Node
from ..registry import converter
from ..relax.sizes.algebra import Algebra
from ..relax.sizes.expressions import as_expression, complexity, equal, select
from ..relax.tensors import Expr, Size, Value, is_number
from .filling import rearranged

_NO_LIMIT = 2**31 - 1  # Exporters write "to the end" as the largest int32 or int64.


class _Cut(NamedTuple):
    start: Size
    step: int
    length: Size


@converter("Slice")
def slice_(node: Node) -> Value:
    starts, ends = node.sizes(1, signed=True), node.sizes(2, signed=True)
    axes = node.require_constant(3).reshape(-1).tolist() if node.has(3) else range(len(starts))
    steps = node.require_constant(4).reshape(-1).tolist() if node.has(4) else [1] * len(starts)
    node.require(0 not in steps, "needs steps that are not 0")
    shape = node.shape(0)
    bounds = zip(node.axes(axes, len(shape)), starts, ends, steps, strict=True)
    return _cut(node, {axis: _clamp(node.algebra, shape[axis], *rest) for axis, *rest in bounds})


def _clamp(algebra: Algebra, size: Size, start: Size, end: Size, step: int) -> _Cut:
    def place(index: Size, low: Size, high: Size) -> Size:
        if is_number(index) and abs(index) >= _NO_LIMIT:
            return high if index > 0 else low
        index = algebra.simplify(select(algebra.decide(index < 0), index + size, index))
        return algebra.minimum(algebra.maximum(index, low), high)

    if step > 0:
        first = place(start, 0, size)
        span = place(end, 0, size) - first
    else:
        first = place(start, 0, size - 1)
        # ONNX Runtime reads the largest integer as "to the end" in this direction too.
        has_no_limit = is_number(end) and end >= _NO_LIMIT
        span = first - (-1 if has_no_limit else place(end, -1, size - 1))
    length = (algebra.maximum(algebra.simplify(span), 0) - 1) // min(abs(step), _NO_LIMIT) + 1
    step = max(-_NO_LIMIT, min(step, _NO_LIMIT))
    return _Cut(algebra.as_size(first), step, algebra.as_size(length))


def _cut(node: Node, cuts: dict[int, _Cut]) -> Value:
    shape = node.shape(0)
    cuts = {
        axis: cut
        for axis, cut in cuts.items()
        if cut.step != 1 or not node.algebra.same(cut.length, shape[axis])
    }
    if not cuts:
        return node.value(0)
    if all(is_number(size) for axis, cut in cuts.items() for size in (shape[axis], *cut)):
        if known := rearranged(node, lambda array: _cut_array(array, cuts)):
            return known
        if all(cut.step > 0 and cut.length for cut in cuts.values()):
            starts, steps, _ = map(list, zip(*cuts.values(), strict=True))
            ends = [start + (length - 1) * step + 1 for start, step, length in cuts.values()]
            return relax.op.strided_slice(node.input(0), list(cuts), starts, ends, steps)
    whole = [cuts.get(axis, _Cut(0, 1, size)) for axis, size in enumerate(shape)]

    def sliced(data: Any, starts: list[Any], lengths: list[Any]) -> Any:
        def element(*index: Any) -> Any:
            parts = zip(starts, index, whole, strict=True)
            return data(*(start + i * cut.step for start, i, cut in parts))

        return te.compute(lengths, element, "sliced")

    starts = [as_expression(cut.start) for cut in whole]
    return node.emit_te(sliced, node.input(0), starts, [as_expression(c.length) for c in whole])


def _cut_array(array: Any, cuts: dict[int, _Cut]) -> Any:
    for axis, (start, step, length) in cuts.items():
        array = np.take(array, start + step * np.arange(length), axis)
    return array


@converter("Split")
def split(node: Node) -> list[Value | None]:
    algebra, axis, count = node.algebra, node.axis(0), node.output_count
    size = node.shape(0)[axis]
    if node.has(1) and node.shape(1) != (0,):
        lengths = node.sizes(1)
    else:
        each = algebra.simplify((size + count - 1) // count)
        lengths = [each] * (count - 1) + [algebra.simplify(size - each * (count - 1))]
        node.require(lengths[-1] >= 0, f"cannot be split into {count} parts")
    node.require(len(lengths) == count, "needs one length for each output")
    node.require(equal(sum(lengths), size), "needs lengths that add up to the size of its axis")
    starts = itertools.accumulate(lengths, initial=0)
    return [
        _cut(node, {axis: _Cut(algebra.simplify(start), 1, length)}) if wanted else None
        for start, length, wanted in zip(starts, lengths, node.wanted, strict=False)
    ]


@converter("Concat")
def concat(node: Node) -> Expr:
    shapes = {index: node.shape(index) for index in range(node.input_count)}
    axis = node.axis(0, max(map(len, shapes.values())))
    # Old PyTorch joins an empty vector to anything.
    shapes = {
        index: shape
        for index, shape in shapes.items()
        if not node.algebra.same(shape[axis if len(shape) > 1 else 0], 0)
    } or {0: node.shape(0)}
    node.require(len(set(map(len, shapes.values()))) == 1, "needs inputs of one rank")
    common = [min(sizes, key=complexity) for sizes in zip(*shapes.values(), strict=True)]
    parts = [
        node.with_shape(node.input(index), [*common[:axis], shape[axis], *common[axis + 1 :]])
        for index, shape in shapes.items()
    ]
    return relax.op.concat(parts, axis) if len(parts) > 1 else parts[0]
