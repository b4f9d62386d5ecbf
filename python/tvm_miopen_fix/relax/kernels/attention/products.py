"""Sees attention as two GEMMs, which read their operands wherever the heads lie."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from .. import indices
from ..arithmetic import as_value
from ..code import Code, Value
from ..evaluation import Evaluator, Point
from ..indices import Index, index
from ..memory import Memory
from ..sizes import Sizes, index_arithmetic
from ..stages import Formula, Stage, Tensor, producers_of
from ..tiled.gemms import NO_RUN, Bounds, Gemm, Operand, Place, Run
from ..tiled.layers import are_small
from .parts import Attention, load_of


class SizedAttention:
    """Attention for ordinary sizes or for any. A *head* is one point of all the batch axes."""

    def __init__(self, attention: Attention, ordinary: bool, scratch: Sequence[Tensor] = ()):
        self.attention, self.stages = attention, attention.operands
        stored = [*attention.stored, *scratch]
        operands = [stage.outputs[0] for stage in self.stages]
        self.sizes = sizes = Sizes([*stored, *operands], ordinary)
        self.memory = Memory(sizes, stored)
        self.sources = [stage.inputs[0] for stage in self.stages]
        self.is_small = are_small(map(sizes.shape, (*self.sources, *attention.last.outputs)))
        (*self._batch, queries, depth), _, (*_, keys, width) = map(sizes.shape, operands)
        self.heads, self.queries, self.keys = indices.volume(self._batch), queries, keys
        self.depth, self.width = depth.offset, width.offset  # The features of a key and a value.

        def output(head: Index, row: Index, column: Index) -> tuple[Point, Bounds]:
            return (head, row, column), []

        q, k, v = map(self._operand, self.stages)
        v_by_feature = Operand(lambda head, a, b: v.place(head, b, a), v.terms, v.lines)
        self.scoring = Gemm(self.heads, queries, keys, depth, q, k, output, False, keys)
        # The weights are not in memory, so nothing asks for the left operand.
        self.weighing = replace(
            self.scoring, columns=width, terms=keys, right=v_by_feature, store_run=width
        )

    def logits(
        self, code: Code, head: Index, pairs: Sequence[Point], scores: Sequence[Value]
    ) -> list[Value]:
        """Returns what the softmax gets for these queries and keys, which must exist."""
        points = [(*self.batch_of(head), *pair) for pair in pairs]
        for point, score in zip(points, scores, strict=True):
            # Padding may repeat the last key, whose own score comes first.
            code.once((self.attention.stage("scores"), point), partial(tuple, [score]))
        elements = self.evaluator(code).elements(self.attention.stage("logits"), points)
        return [as_value(code, logit, "float32") for (logit,) in elements]

    def store(
        self, code: Code, head: Index, pairs: Sequence[Point], attended: Sequence[Value]
    ) -> None:
        """Stores the results for these queries and features."""
        attention, points = self.attention, [(*self.batch_of(head), *pair) for pair in pairs]
        for point, value in zip(points, attended, strict=True):
            code.remember((attention.stage("attended"), point), (value,))
        ordered = [tuple(point[axis] for axis in attention.note.order) for point in points]
        self.evaluator(code).store(attention.last, ordered)

    def evaluator(self, code: Code) -> Evaluator:
        return Evaluator(code, self.memory, producers_of(self.attention.stages))

    def batch_of(self, head: Index) -> Point:
        return indices.unflatten(head, self._batch)

    def as_index(self, formula: Formula, at: Mapping[Formula, Index]) -> Index | None:
        """Returns a formula of coordinates and sizes, or None for any other."""
        if (known := at.get(formula) or self.sizes.known(formula)) is not None:
            return known
        operands = [x for each in formula.operands if (x := self.as_index(each, at)) is not None]
        if len(operands) < len(formula.operands):
            return None
        if formula.op.endswith(("Div", "Mod")):  # Only an empty tensor has a divisor of 0.
            operands[1] = indices.maximum(operands[1], index(1))
        return index_arithmetic(formula, operands)

    def _operand(self, stage: Stage) -> Operand:
        """Returns the stage as lines of positions, whose terms are the features."""
        load, shape = load_of(stage), self.sizes.shape(stage.outputs[0])

        def address(point: Point) -> Index:
            at = dict(zip(stage.axes, point, strict=True))
            found = [x for each in load.operands if (x := self.as_index(each, at)) is not None]
            return indices.flatten(found, self.sizes.shape(stage.inputs[0]))

        probes = tuple(indices.counter(None, size) for size in shape)
        runs = [_run(address(probes), probes, axis, shape[axis]) for axis in (-2, -1)]

        def place(head: Index, *within: Index) -> Place:
            # A padded tile goes past the end, where a division would no longer cancel.
            pairs = list(zip(within, runs, strict=True))
            start = address((*self.batch_of(head), *(at * int(r is NO_RUN) for at, r in pairs)))
            return sum((at * run.stride for at, run in pairs), start), []

        return Operand(place, *runs)


def _run(address: Index, probes: Point, axis: int, size: Index) -> Run:
    """Returns how the address goes with one of the coordinates that it was computed for."""
    if (atom := probes[axis].atom) is None:
        return NO_RUN
    stride, rest = indices.multiples(address, probes[axis])
    if atom in rest.roots or any(stride.roots & probe.roots for probe in probes):
        return NO_RUN
    is_contiguous = stride.constant == 1
    return Run(index(math.gcd(size.alignment, rest.alignment)) if is_contiguous else size, stride)
