"""What Slice, Split and Concat mean. Each generation of TVM has its own operators for them."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from tvm import te

from ...support.arrays import Array
from ...tvm_compat.tir import int64
from ...tvm_compat.types import Expr, PrimExpr, Size
from .operation import Operation
from .scalars import Index, fixed_sizes
from .tensor import Tensor

_MOST_PARTS = 64  # In one concatenation, whose formula nests a choice for each.
_NO_LIMIT = 2**31 - 1  # Exporters write "to the end" as the largest int32 or int64.


class Cut(NamedTuple):
    start: Size
    step: int
    length: Size


Cuts = dict[int, Cut]  # By axis.


class Cutter(ABC):
    """Cuts a node's first input. Relax overrides the arithmetic, for symbolic sizes."""

    def __init__(self, op: Operation) -> None:
        self.op = op

    @abstractmethod
    def with_tvm(self, cuts: Cuts) -> Tensor | None:
        """Makes fixed cuts without a kernel of ours, where that is possible."""

    def simplify(self, size: Size) -> Size:
        return size

    def as_size(self, size: Size) -> Size:
        return size

    def from_start(self, index: Size, size: Size) -> Size:
        return index + size if index < 0 else index

    def require_equal(self, first: Size, second: Size, need: str) -> None:
        self.op.require(first == second, need)

    def slice(self) -> Tensor:
        op, shape = self.op, self.op.input(0).shape
        starts, ends = op.sizes(1, signed=True), op.sizes(2, signed=True)
        count = len(starts)
        axes = op.required_constant(3, "axes").reshape(-1).tolist() if op.has(3) else range(count)
        steps = op.required_constant(4, "steps").reshape(-1).tolist() if op.has(4) else [1] * count
        op.require(0 not in steps, "needs steps that are not 0")
        bounds = zip(op.distinct_axes(axes, len(shape)), starts, ends, steps, strict=True)
        return self._cut({a: self._clamp(shape[a], start, end, k) for a, start, end, k in bounds})

    def split(self) -> list[Tensor | None]:
        op = self.op
        axis, count = op.axis(0, op.input(0).rank), len(op.wanted)
        size = op.input(0).shape[axis]
        if op.has(1) and op.input(1).shape != (0,):
            lengths = op.sizes(1)
        else:
            each = self.simplify((size + count - 1) // count)
            lengths = [each] * (count - 1) + [self.simplify(size - each * (count - 1))]
            op.require(lengths[-1] >= 0, f"cannot be split into {count} parts")
        op.require(len(lengths) == count, "needs one length for each output")
        self.require_equal(sum(lengths), size, "needs lengths that add up to the size of its axis")
        starts = itertools.accumulate(lengths, initial=0)
        return [
            self._cut({axis: Cut(self.simplify(start), 1, length)}) if wanted else None
            for start, length, wanted in zip(starts, lengths, op.wanted, strict=False)
        ]

    def _clamp(self, size: Size, start: Size, end: Size, step: int) -> Cut:
        op = self.op

        def place(index: Size, low: Size, high: Size) -> Size:
            if isinstance(index, int) and abs(index) >= _NO_LIMIT:
                return high if index > 0 else low
            return op.smaller(op.larger(self.from_start(index, size), low), high)

        if step > 0:
            first = place(start, 0, size)
            span = place(end, 0, size) - first
        else:
            first = place(start, 0, size - 1)
            # ONNX Runtime reads the largest integer as "to the end" in this direction too.
            has_no_limit = isinstance(end, int) and end >= _NO_LIMIT
            span = first - (-1 if has_no_limit else place(end, -1, size - 1))
        length = (op.larger(self.simplify(span), 0) - 1) // min(abs(step), _NO_LIMIT) + 1
        step = max(-_NO_LIMIT, min(step, _NO_LIMIT))
        return Cut(self.as_size(first), step, self.as_size(length))

    def _cut(self, cuts: Cuts) -> Tensor:
        op, x = self.op, self.op.input(0)
        cuts = {
            axis: cut
            for axis, cut in cuts.items()
            if cut.step != 1 or not op.same_size(cut.length, x.shape[axis])
        }
        if not cuts:
            return x
        sizes = [size for axis, cut in cuts.items() for size in (x.shape[axis], *cut)]
        if fixed_sizes(sizes) and (result := self.with_tvm(cuts)):
            return result
        whole = [cuts.get(axis, Cut(0, 1, size)) for axis, size in enumerate(x.shape)]

        def element(index: Index, data: te.Tensor, starts: list[Size]) -> PrimExpr:
            parts = zip(starts, index, whole, strict=True)
            return data(*(start + at * cut.step for start, at, cut in parts))

        starts = [int64(cut.start) for cut in whole]
        return op.compute([cut.length for cut in whole], element, x, starts)


def cut_array(array: Array, cuts: Cuts) -> Array:
    for axis, (start, step, length) in cuts.items():
        array = np.take(array, int(start) + step * np.arange(int(length)), axis)
    return array


def forward_bounds(cuts: Cuts) -> tuple[list[Size], list[Size], list[int]] | None:
    """Returns the starts, ends and steps for TVM's slice, unless a cut is backward or empty."""
    if not all(cut.step > 0 and cut.length for cut in cuts.values()):
        return None
    ends = [start + (length - 1) * step + 1 for start, step, length in cuts.values()]
    return [cut.start for cut in cuts.values()], ends, [cut.step for cut in cuts.values()]


def parts_to_join(op: Operation) -> tuple[list[Tensor], int]:
    """Returns the inputs of a Concat that add to its result, and its axis."""
    axis = op.axis(0, max(x.rank for x in op.inputs))
    # Old PyTorch joins an empty vector to anything.
    parts = [x for x in op.inputs if not op.same_size(x.shape[axis if x.rank > 1 else 0], 0)]
    op.require(len({x.rank for x in parts}) <= 1, "needs inputs of one rank")
    return parts or [op.input(0)], axis


def joined(parts: list[Tensor], join: Callable[[list[Expr]], Tensor]) -> Tensor:
    """Joins many tensors in groups, and then the groups."""
    while len(parts) > 1:
        groups = (parts[k : k + _MOST_PARTS] for k in range(0, len(parts), _MOST_PARTS))
        parts = [join([x.expr for x in group]) for group in groups]
    return parts[0]
