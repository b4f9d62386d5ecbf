"""Writes the kernel of a stage, following a plan."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

from ...tvm_compat.types import PrimExpr
from . import indices, teams
from .arithmetic import as_value
from .evaluation import Evaluator, Place, Point
from .grids import Grid
from .indices import Index, index
from .integers import Condition, both, integer, is_less, is_zero
from .memory import Memory
from .plans import Digit, Plan, Span
from .stages import Stage, Tensor
from .teams import Chunk, Gpu


def emit(
    stage: Stage, plan: Plan, gpu: Gpu, memory: Memory, producers: Mapping[Tensor, Stage]
) -> PrimExpr:
    """The launch of a kernel that stores the stage's outputs."""
    return _Kernel(stage, plan, gpu, memory, producers).write()


class _Kernel:
    def __init__(
        self, stage: Stage, plan: Plan, gpu: Gpu, memory: Memory, producers: Mapping[Tensor, Stage]
    ) -> None:
        self._stage, self._plan, self._memory = stage, plan, memory
        self._shape = memory.sizes.shape(stage.outputs[0])
        self._counts = [_places(span) for span in plan.rows]
        self._counts += [index(span.near) for span in plan.rows]
        self._tiles = indices.volume(self._counts)
        team = plan.team
        per_block = gpu.block // team.size
        self._grid = Grid(indices.pieces(self._tiles, per_block), gpu.block)
        self._code, thread = self._grid.code, self._grid.thread
        self._member = thread // team.stride % team.size
        self._code.varying |= thread.roots
        in_block = thread // (team.stride * team.size) * team.stride + thread % team.stride
        self._tile = self._grid.block * per_block + in_block
        place = Place(gpu, team, thread, self._member)
        self._new_evaluator = partial(Evaluator, self._code, memory, producers, place)

    def write(self) -> PrimExpr:
        code, tile = self._code, self._tile
        exists = is_less(code, tile, self._tiles)
        if self._plan.team.size == 1:
            with code.when(exists):
                self._write_alone(self._places(tile), [])
        else:  # Surplus teams repeat the last tile, so that all threads reach the barriers.
            last = indices.maximum(self._tiles - 1, index(0))
            places = self._places(indices.minimum(tile, last))
            self._write_rows(list(map(_whole_tile, self._plan.rows, places)), exists)
        return self._grid.launch(code.finish())

    def _places(self, tile: Index) -> list[Index]:
        """Which of the tiles along each span this one is."""
        tile = indices.counter(integer(self._code, tile), self._tiles)
        digits, spans = indices.unflatten(tile, self._counts), self._plan.rows
        nears = digits[len(spans) :]
        return [far * s.near + near for s, far, near in zip(spans, digits, nears, strict=False)]

    def _write_alone(self, places: Sequence[Index], chosen: list[list[Index]]) -> None:
        """What whole tiles leave of a span goes to further threads, a position each."""
        if len(chosen) == len(places):
            self._write_rows(chosen, True)
            return
        code, span, place = self._code, self._plan.rows[len(chosen)], places[len(chosen)]
        whole, left = indices.divide(span.extent, index(span.tile))

        def tile() -> None:
            self._write_alone(places, [*chosen, _whole_tile(span, place)])

        def single() -> None:
            position = place + whole * (span.tile - 1)
            with code.when(span.near == 1 or is_less(code, position, span.extent)):
                known = indices.counter(integer(code, position), span.extent)
                self._write_alone(places, [*chosen, [known]])

        is_whole = span.extent.alignment % (span.tile * span.near) == 0 or is_less(
            code, place, whole
        )
        if left.constant == 0:
            with code.when(is_whole):
                tile()
        elif isinstance(is_whole, bool):
            (tile if is_whole else single)()
        else:
            code.branch(is_whole, tile, single)

    def _row(self, positions: Sequence[Index]) -> Point:
        point: Point = (index(0),) * len(self._shape)
        for span, position in zip(self._plan.rows, positions, strict=True):
            digits = indices.unflatten(position, [digit.extent for digit in span.digits])
            point = _moved(point, span.digits, digits)
        return point

    def _write_rows(self, positions: Sequence[Sequence[Index]], exists: Condition) -> None:
        """`positions` has those of the thread along each span."""
        rows = [self._row(combination) for combination in itertools.product(*positions)]
        code, team, columns = self._code, self._plan.team, self._plan.columns
        evaluator = self._new_evaluator()
        if not columns:
            first = is_zero(code, self._member)
            self._store(evaluator, rows, [Chunk([()], both(code, exists, first))])
            return
        extents = [digit.extent for digit in columns]
        for chunks in teams.sweep(code, extents, team, self._member, team.size):
            masked = [Chunk(chunk.points, both(code, exists, chunk.valid)) for chunk in chunks]
            self._store(evaluator, rows, masked)

    def _store(self, evaluator: Evaluator, rows: Sequence[Point], chunks: Sequence[Chunk]) -> None:
        code, columns = self._code, self._plan.columns
        groups = [
            [_moved(row, columns, c) for row in rows for c in chunk.points] for chunk in chunks
        ]
        evaluator.elements(self._stage, [point for points in groups for point in points])
        for chunk, points in zip(chunks, groups, strict=True):
            elements = evaluator.elements(self._stage, points)
            with code.when(chunk.valid):
                for output, tensor in enumerate(self._stage.outputs):
                    values = {
                        indices.flatten(point, self._shape): as_value(code, e[output], tensor.dtype)
                        for point, e in zip(points, elements, strict=True)
                    }
                    self._memory.store(code, tensor, values)


def _places(span: Span) -> Index:
    """The threads along a span, in groups of `near`."""
    whole, left = indices.divide(span.extent, index(span.tile))
    places = whole if left.constant == 0 else indices.part_of(span.extent, whole + left)
    return indices.pieces(places, span.near)


def _whole_tile(span: Span, place: Index) -> list[Index]:
    return [place * span.tile + step for step in range(span.tile)]


def _moved(point: Point, digits: Sequence[Digit], steps: Point) -> Point:
    moved = list(point)
    for digit, step in zip(digits, steps, strict=True):
        moved[digit.axis] += step * digit.unit
    return tuple(moved)
