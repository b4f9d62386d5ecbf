"""The tilings that a layer can take: those with whole fragments, which fit a compute unit."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....rocm.matrix_instructions import MatrixInstruction
from .costs import Costs
from .problems import Problem, ceil_div
from .tilings import LayerTiling, Layout, patch_shape

MOST_SHARED_BYTES = 48 * 1024  # Of the 64 KiB that a block may have.
MOST_REGISTERS = 224  # Of a lane's 256, as `Costs.registers` counts them.
_ROWS = (16, 32, 64, 128, 256)
_COLUMNS = (16, 32, 64, 128)
_DEPTHS = (8, 16, 32, 64, 128, 256)
_WAVES = (1, 2, 4, 8)
_FEWEST_THREADS = 64
_SHORTEST_SIDE, _LONGEST_SIDE = 16, 64  # Of a wave's tile.
_BOX_SIDES = (2, 4, 8, 16, 32, 64, 128, 256)


@functools.lru_cache(maxsize=16)  # Layers often differ only in their epilogues.
def fitting(
    problems: tuple[Problem, ...], instruction: MatrixInstruction, threads: int, stores_rows: bool
) -> list[Costs]:
    """Returns the tilings for a layer that may have any of these sizes, the largest last."""
    problem, found = problems[-1], []
    boxes = {rows: _box(problems, rows) for rows in _ROWS if problem.window}
    # Channels-first, the weights of all taps lie together.
    window = [axis.taps for axis in problem.window]
    starts = range(len(window) + 1 if problem.channels_last else 1)
    steps = sorted({math.prod(window[axis:]) for axis in starts})
    channels = problem.terms // problem.taps
    for layout in _layouts(instruction, threads, stores_rows):
        tiling = layout.tiling
        if _is_wasteful(tiling.rows, problem.rows) or _is_wasteful(tiling.columns, problem.columns):
            continue
        tilings = [] if _is_wasteful(tiling.depth, problem.terms) else [tiling]
        if boxes and channels % layout.vector == 0 and not _is_wasteful(tiling.depth, channels):
            tilings += [replace(tiling, box=boxes[tiling.rows], taps=taps) for taps in steps]
        for each in tilings:
            costs = Costs(problem, replace(layout, tiling=each) if each.box else layout)
            if costs.shared_bytes <= MOST_SHARED_BYTES and costs.registers <= MOST_REGISTERS:
                found.append(costs)
    return found


def _is_wasteful(length: int, size: int) -> bool:
    return length >= 2 * size and length > 2 * _SHORTEST_SIDE


@functools.cache
def _layouts(instruction: MatrixInstruction, threads: int, stores_rows: bool) -> list[Layout]:
    """Returns the tilings whose waves have whole fragments, in about a square."""
    found = []
    for waves in itertools.product(_WAVES, _WAVES, _WAVES):
        if not min(_FEWEST_THREADS, threads) <= math.prod(waves) * instruction.lanes <= threads:
            continue
        for rows, columns, depth in itertools.product(_ROWS, _COLUMNS, _DEPTHS):
            short, long = sorted((rows // waves[0], columns // waves[1]))
            layout = Layout(LayerTiling(rows, columns, depth, waves), instruction, stores_rows)
            is_square = short >= _SHORTEST_SIDE and long <= min(_LONGEST_SIDE, 2 * short)
            if is_square and layout.span >= max(instruction.terms, layout.vector // 2):
                found.append(layout)
    return found


def _box(problems: Sequence[Problem], rows: int) -> tuple[int, ...]:
    """Returns the box of at most `rows` pixels that covers the images with the least work."""

    def work(box: tuple[int, ...]) -> float:
        first = problems[0]
        # Lanes that read the ends of two lines of the box meet in shared memory's banks.
        each = rows * (first.taps + (box[-1] % 8 > 0)) + 2 * math.prod(
            patch_shape(box, first.window)
        )
        return sum(math.log(problem.boxes(box) * each) for problem in problems)

    sizes = [set(along) for along in zip(*(problem.sizes for problem in problems), strict=True)]
    return min(_boxes(sizes, rows), key=work)


def _boxes(sizes: Sequence[set[int]], rows: int) -> Iterator[tuple[int, ...]]:
    """Yields the boxes whose sides are powers of two, or split an axis of one size evenly."""
    if not sizes:
        yield ()
        return
    size = max(sizes[-1])
    lengths = {1, *(side for side in _BOX_SIDES if side <= min(rows, size))}
    if len(sizes[-1]) == 1:
        lengths |= {ceil_div(size, ceil_div(size, most)) for most in range(1, rows + 1)}
    for length in sorted(lengths, reverse=True):
        yield from ((*others, length) for others in _boxes(sizes[:-1], rows // length))
