"""Writes the kernel of a stage, following a plan."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial, reduce

from . import indices, teams, tir
from .arithmetic import as_value
from .evaluation import Evaluator, Place, Point
from .grids import Grid
from .indices import Index, index
from .integers import Condition, both, integer, is_less, is_zero, repeat
from .memory import Memory
from .planning import Digit, Plan
from .stages import Stage, Tensor
from .teams import Chunk, Gpu


def emit(
    stage: Stage, plan: Plan, gpu: Gpu, memory: Memory, producers: Mapping[Tensor, Stage]
) -> tir.Node:
    """The launch of a kernel that stores the stage's outputs."""
    return _Kernel(stage, plan, gpu, memory, producers).write()


class _Kernel:
    def __init__(
        self, stage: Stage, plan: Plan, gpu: Gpu, memory: Memory, producers: Mapping[Tensor, Stage]
    ) -> None:
        self._stage, self._plan, self._memory = stage, plan, memory
        self._shape = memory.sizes.shape(stage.outputs[0])
        self._counts = [indices.pieces(span.extent, span.tile * span.near) for span in plan.rows]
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

    def write(self) -> tir.Node:
        code, tile = self._code, self._tile
        exists = is_less(code, tile, self._tiles)
        if self._plan.team.size == 1:
            with code.when(exists):
                self._write_alone(self._starts(tile))
        else:  # Surplus teams repeat the last tile, so that all threads reach the barriers.
            last = indices.maximum(self._tiles - 1, index(0))
            starts = self._starts(indices.minimum(tile, last))
            self._write_rows(self._whole_tile(starts), exists)
        return self._grid.launch(code.finish())

    def _starts(self, tile: Index) -> list[Index]:
        """Where a tile begins along each span."""
        tile = indices.counter(integer(self._code, tile), self._tiles)
        digits, spans = indices.unflatten(tile, self._counts), self._plan.rows
        return [
            (far * span.near + near) * span.tile
            for span, far, near in zip(spans, digits, digits[len(spans) :], strict=False)
        ]

    def _write_alone(self, starts: Sequence[Index]) -> None:
        """A tile that crosses the edge of the tensor is computed an element at a time."""
        code, spans = self._code, self._plan.rows
        tests = (
            is_less(code, start + span.tile - 1, span.extent)
            for start, span in zip(starts, spans, strict=True)
            if span.extent.alignment % (span.tile * span.near)
        )
        inside = reduce(partial(both, code), tests, True)
        left = [
            indices.minimum(span.extent - start, index(span.tile))
            for start, span in zip(starts, spans, strict=True)
        ]

        def whole() -> None:
            self._write_rows(self._whole_tile(starts), True)

        def part() -> None:
            with ExitStack() as loops:
                steps = [loops.enter_context(repeat(code, count)) for count in left]
                self._write_rows([self._row(list(map(Index.__add__, starts, steps)))], True)

        if isinstance(inside, bool):
            (whole if inside else part)()
        elif all(span.extent.alignment % span.tile == 0 for span in spans):
            with code.when(inside):
                whole()
        else:
            code.branch(inside, whole, part)

    def _whole_tile(self, starts: Sequence[Index]) -> list[Point]:
        offsets = itertools.product(*(range(span.tile) for span in self._plan.rows))
        return [self._row(list(map(Index.__add__, starts, offset))) for offset in offsets]

    def _row(self, positions: Sequence[Index]) -> Point:
        point: Point = (index(0),) * len(self._shape)
        for span, position in zip(self._plan.rows, positions, strict=True):
            digits = indices.unflatten(position, [digit.extent for digit in span.digits])
            point = _moved(point, span.digits, digits)
        return point

    def _write_rows(self, rows: Sequence[Point], exists: Condition) -> None:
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


def _moved(point: Point, digits: Sequence[Digit], steps: Point) -> Point:
    moved = list(point)
    for digit, step in zip(digits, steps, strict=True):
        moved[digit.axis] += step * digit.unit
    return tuple(moved)
