"""Converts the operators that cut tensors apart and join them."""

import itertools
from typing import NamedTuple

import numpy as np
from tvm import relax, te

from ....support.arrays import Array
from ....tvm_compat.releases import RELAX
from ....tvm_compat.types import PrimExpr, Size
from ...relax.operation import RelaxOperation
from ...relax.sizes.algebra import Algebra
from ...relax.sizes.expressions import as_expression, complexity, equal, is_number, select
from ..operation import Results
from ..registry import converts
from ..scalars import Index
from ..tensor import Tensor
from .filling import moved_ahead

_MOST_PARTS = 64  # In one `concat`, whose formula nests a choice for each.
_NO_LIMIT = 2**31 - 1  # Exporters write "to the end" as the largest int32 or int64.


class _Cut(NamedTuple):
    start: Size
    step: int
    length: Size


@converts("Slice", on=RELAX)
def _slice(op: RelaxOperation) -> Results:
    starts, ends = op.sizes(1, signed=True), op.sizes(2, signed=True)
    axes = op.required_constant(3, "axes").reshape(-1).tolist() if op.has(3) else range(len(starts))
    steps = (
        op.required_constant(4, "steps").reshape(-1).tolist() if op.has(4) else [1] * len(starts)
    )
    op.require(0 not in steps, "needs steps that are not 0")
    shape = op.input(0).shape
    bounds = zip(op.distinct_axes(axes, len(shape)), starts, ends, steps, strict=True)
    return _cut(
        op, {a: _clamp(op.algebra, shape[a], start, end, step) for a, start, end, step in bounds}
    )


def _clamp(algebra: Algebra, size: Size, start: Size, end: Size, step: int) -> _Cut:
    def place(index: Size, low: Size, high: Size) -> Size:
        if isinstance(index, int) and abs(index) >= _NO_LIMIT:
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


def _cut(op: RelaxOperation, cuts: dict[int, _Cut]) -> Tensor:
    shape = op.input(0).shape
    cuts = {
        axis: cut
        for axis, cut in cuts.items()
        if cut.step != 1 or not op.same_size(cut.length, shape[axis])
    }
    if not cuts:
        return op.input(0)
    if all(is_number(size) for axis, cut in cuts.items() for size in (shape[axis], *cut)):
        if known := moved_ahead(op, lambda array: _cut_array(array, cuts)):
            return known
        if all(cut.step > 0 and cut.length for cut in cuts.values()):
            starts, steps, _ = map(list, zip(*cuts.values(), strict=True))
            ends = [start + (length - 1) * step + 1 for start, step, length in cuts.values()]
            return op.apply("strided_slice", [op.input(0)], list(cuts), starts, ends, steps)
    whole = [cuts.get(axis, _Cut(0, 1, size)) for axis, size in enumerate(shape)]

    def element(index: Index, data: te.Tensor, starts: list[Size]) -> PrimExpr:
        parts = zip(starts, index, whole, strict=True)
        return data(*(start + at * cut.step for start, at, cut in parts))

    starts = [as_expression(cut.start) for cut in whole]
    return op.compute([cut.length for cut in whole], element, op.input(0), starts)


def _cut_array(array: Array, cuts: dict[int, _Cut]) -> Array:
    for axis, (start, step, length) in cuts.items():
        array = np.take(array, int(start) + step * np.arange(int(length)), axis)
    return array


@converts("Split", on=RELAX)
def _split(op: RelaxOperation) -> Results:
    algebra, axis, count = op.algebra, op.axis(0, op.input(0).rank), len(op.wanted)
    size = op.input(0).shape[axis]
    if op.has(1) and op.input(1).shape != (0,):
        lengths = op.sizes(1)
    else:
        each = algebra.simplify((size + count - 1) // count)
        lengths = [each] * (count - 1) + [algebra.simplify(size - each * (count - 1))]
        op.require(lengths[-1] >= 0, f"cannot be split into {count} parts")
    op.require(len(lengths) == count, "needs one length for each output")
    op.require(equal(sum(lengths), size), "needs lengths that add up to the size of its axis")
    starts = itertools.accumulate(lengths, initial=0)
    return [
        _cut(op, {axis: _Cut(algebra.simplify(start), 1, length)}) if wanted else None
        for start, length, wanted in zip(starts, lengths, op.wanted, strict=False)
    ]


@converts("Concat", on=RELAX)
def _concat(op: RelaxOperation) -> Results:
    shapes = {index: op.input(index).shape for index in range(op.input_count)}
    axis = op.axis(0, max(map(len, shapes.values())))
    # Old PyTorch joins an empty vector to anything.
    shapes = {
        index: shape
        for index, shape in shapes.items()
        if not op.same_size(shape[axis if len(shape) > 1 else 0], 0)
    } or {0: op.input(0).shape}
    op.require(len(set(map(len, shapes.values()))) == 1, "needs inputs of one rank")
    common = [min(sizes, key=complexity) for sizes in zip(*shapes.values(), strict=True)]
    parts = [
        op.restated(op.input(index), [*common[:axis], shape[axis], *common[axis + 1 :]])
        for index, shape in shapes.items()
    ]
    while len(parts) > 1:
        groups = (parts[k : k + _MOST_PARTS] for k in range(0, len(parts), _MOST_PARTS))
        parts = [op.tensor(relax.op.concat([x.expr for x in group], axis)) for group in groups]
    return parts[0]
