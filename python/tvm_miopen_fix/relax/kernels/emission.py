"""Writes the kernel of a stage, following a tiling."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

from ...tvm_compat.types import Stmt
from . import indices, thread_groups
from .evaluation import Evaluator, Point, ThreadPosition
from .grids import Grid
from .indices import Index, index
from .integers import Condition, both, integer, is_less, is_zero
from .memory import Memory
from .stages import Stage, Tensor
from .thread_groups import Chunk, Gpu
from .tilings import FusedAxis, SubAxis, Tiling


def emit(
    stage: Stage, tiling: Tiling, gpu: Gpu, memory: Memory, producers: Mapping[Tensor, Stage]
) -> Stmt:
    """Returns the launch of a kernel that stores the stage's outputs."""
    return _Kernel(stage, tiling, gpu, memory, producers).write()


class _Kernel:
    def __init__(
        self,
        stage: Stage,
        tiling: Tiling,
        gpu: Gpu,
        memory: Memory,
        producers: Mapping[Tensor, Stage],
    ) -> None:
        self._stage, self._tiling, self._memory = stage, tiling, memory
        self._shape = memory.sizes.shape(stage.outputs[0])
        self._counts = [_runs_along(fused) for fused in tiling.rows]
        self._counts += [index(fused.adjacent) for fused in tiling.rows]
        self._tiles = indices.volume(self._counts)
        group = tiling.group
        per_block = gpu.block // group.size
        self._grid = Grid(indices.pieces(self._tiles, per_block), gpu.block)
        self._code, thread = self._grid.code, self._grid.thread
        if not memory.sizes.ordinary:  # Such a kernel seldom runs, and should be quick to compile.
            self._code.hidden_zero = self._grid.hidden_zero()
        self._member = thread // group.stride % group.size
        self._code.varying |= thread.roots
        in_block = thread // (group.stride * group.size) * group.stride + thread % group.stride
        self._tile = self._grid.block * per_block + in_block
        position = ThreadPosition(gpu, group, thread, self._member)
        self._new_evaluator = partial(Evaluator, self._code, memory, producers, position)

    def write(self) -> Stmt:
        code, tile = self._code, self._tile
        exists = is_less(code, tile, self._tiles)
        if self._tiling.group.size == 1:
            with code.when(exists):
                self._write_alone(self._tile_ids(tile), [])
        else:  # Surplus groups repeat the last tile, so that all threads reach the barriers.
            last = indices.maximum(self._tiles - 1, index(0))
            tile_ids = self._tile_ids(indices.minimum(tile, last))
            self._write_rows(list(map(_whole_tile, self._tiling.rows, tile_ids)), exists)
        return self._grid.launch(code.finish())

    def _tile_ids(self, tile: Index) -> list[Index]:
        """Returns the tile's position along each fused axis."""
        tile = indices.counter(integer(self._code, tile), self._tiles)
        sub_axes, fused_axes = indices.unflatten(tile, self._counts), self._tiling.rows
        within = sub_axes[len(fused_axes) :]
        return [
            run * s.adjacent + at for s, run, at in zip(fused_axes, sub_axes, within, strict=False)
        ]

    def _write_alone(self, tile_ids: Sequence[Index], chosen: list[list[Index]]) -> None:
        """Writes a lone thread's tile. Elements past the last whole tile get a thread each."""
        if len(chosen) == len(tile_ids):
            self._write_rows(chosen, True)
            return
        code, fused, tile_id = self._code, self._tiling.rows[len(chosen)], tile_ids[len(chosen)]
        whole, left = indices.divide(fused.extent, index(fused.tile))

        def tile() -> None:
            self._write_alone(tile_ids, [*chosen, _whole_tile(fused, tile_id)])

        def single() -> None:
            position = tile_id + whole * (fused.tile - 1)
            with code.when(fused.adjacent == 1 or is_less(code, position, fused.extent)):
                known = indices.counter(integer(code, position), fused.extent)
                self._write_alone(tile_ids, [*chosen, [known]])

        is_whole = fused.extent.alignment % (fused.tile * fused.adjacent) == 0 or is_less(
            code, tile_id, whole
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
        for fused, position in zip(self._tiling.rows, positions, strict=True):
            sub_axes = indices.unflatten(position, [sub_axis.extent for sub_axis in fused.sub_axes])
            point = _moved(point, fused.sub_axes, sub_axes)
        return point

    def _write_rows(self, positions: Sequence[Sequence[Index]], exists: Condition) -> None:
        """Computes and stores the rows at the thread's positions along each fused axis."""
        rows = [self._row(combination) for combination in itertools.product(*positions)]
        code, group, columns = self._code, self._tiling.group, self._tiling.columns
        evaluator = self._new_evaluator()
        if not columns:
            first = is_zero(code, self._member)
            self._store(evaluator, rows, [Chunk([()], both(code, exists, first))])
            return
        extents = [sub_axis.extent for sub_axis in columns]
        for chunks in thread_groups.sweep(code, extents, group, self._member, group.size):
            masked = [Chunk(chunk.points, both(code, exists, chunk.valid)) for chunk in chunks]
            self._store(evaluator, rows, masked)

    def _store(self, evaluator: Evaluator, rows: Sequence[Point], chunks: Sequence[Chunk]) -> None:
        code, columns = self._code, self._tiling.columns
        by_chunk = [
            [_moved(row, columns, c) for row in rows for c in chunk.points] for chunk in chunks
        ]
        evaluator.elements(self._stage, [point for points in by_chunk for point in points])
        for chunk, points in zip(chunks, by_chunk, strict=True):
            with code.when(chunk.valid):
                evaluator.store(self._stage, points)


def _runs_along(fused: FusedAxis) -> Index:
    """Returns the number of runs of `adjacent` threads along a fused axis."""
    whole, left = indices.divide(fused.extent, index(fused.tile))
    tile_ids = whole if left.constant == 0 else indices.part_of(fused.extent, whole + left)
    return indices.pieces(tile_ids, fused.adjacent)


def _whole_tile(fused: FusedAxis, tile_id: Index) -> list[Index]:
    return [tile_id * fused.tile + step for step in range(fused.tile)]


def _moved(point: Point, sub_axes: Sequence[SubAxis], steps: Point) -> Point:
    moved = list(point)
    for sub_axis, step in zip(sub_axes, steps, strict=True):
        moved[sub_axis.axis] += step * sub_axis.unit
    return tuple(moved)
