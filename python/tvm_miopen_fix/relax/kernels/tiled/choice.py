"""Chooses the tilings that a layer gets kernels for."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np

from ....rocm.matrix_instructions import MatrixInstruction
from .costs import Costs
from .layers import SizedLayer
from .problems import Problem, likely_problems
from .space import fitting
from .tilings import LayerTiling, Layout

_FOR_FIXED_SIZES, _FOR_SYMBOLIC_SIZES = 2, 3  # Each costs about 0.1 s to compile.
_WORTHWHILE_GAIN = 1.15  # At some size, for a tiling that a contest could do without.


@dataclass(frozen=True)
class MatrixGpu:
    instruction: MatrixInstruction
    compute_units: int
    threads: int  # The most in a block.


def candidates(layer: SizedLayer, gpu: MatrixGpu) -> list[Layout]:
    """Returns the tilings for a contest, the most promising first."""
    problems, times = _estimates(layer, gpu)
    if len(problems) > 1:
        return _covering(problems, times)
    best: dict[tuple[int, int, bool], Layout] = {}
    for layout in sorted(times, key=times.__getitem__):
        # Those that differ only in their depth and waves take nearly the same time.
        tiling = layout.tiling
        best.setdefault((tiling.rows, tiling.columns, bool(tiling.box)), layout)
    return list(best.values())[:_FOR_FIXED_SIZES]


def by_size(layer: SizedLayer, gpu: MatrixGpu) -> tuple[list[Layout], list[int]]:
    """Returns the tilings to use with no contest, and the numbers of outputs between them."""
    problems, times = _estimates(layer, gpu)
    chosen = _covering(problems, times)
    won: dict[Layout, list[int]] = {}
    for k, problem in enumerate(problems):
        won.setdefault(min(chosen, key=lambda each: times[each][k]), []).append(problem.outputs)
    layouts = sorted(won, key=lambda layout: geometric_mean(won[layout]))
    limits = [math.isqrt(max(won[a]) * min(won[b])) for a, b in itertools.pairwise(layouts)]
    return layouts, limits


def fastest(layer: SizedLayer, gpu: MatrixGpu, problem: Problem) -> Layout:
    """Returns the best tiling for a layer whose usual sizes the caller knows."""
    options = fitting((problem,), gpu.instruction, gpu.threads, layer.gemm.stores_rows)
    return min(options, key=lambda each: each.cycles(problem, gpu.compute_units)).layout


def smallest(layer: SizedLayer, gpu: MatrixGpu) -> Layout:
    """Returns a tiling that is quick to compile, for sizes that are rare."""
    side = 2 if gpu.threads >= 4 * gpu.instruction.lanes else 1
    depth = 8 if gpu.instruction.dtype == "float32" else 16  # A row of two vectors.
    tiling = LayerTiling(32, 32, depth, (side, side, 1))
    return Layout(tiling, gpu.instruction, layer.gemm.stores_rows)


def _estimates(
    layer: SizedLayer, gpu: MatrixGpu
) -> tuple[list[Problem], dict[Layout, list[float]]]:
    """Returns the likely sizes, and the time that each tiling takes at each."""
    problems = likely_problems(layer)
    options: Sequence[Costs] = fitting(
        tuple(problems), gpu.instruction, gpu.threads, layer.gemm.stores_rows
    )
    units = gpu.compute_units
    return problems, {each.layout: [each.cycles(p, units) for p in problems] for each in options}


def _covering(problems: Sequence[Problem], times: dict[Layout, list[float]]) -> list[Layout]:
    """Returns a few tilings of which one is nearly the best at every size."""
    layouts, logs = list(times), np.log(list(times.values()))

    def best_with(chosen: Sequence[Layout]) -> Layout:
        reached = np.log([times[each] for each in chosen]).min(axis=0, initial=math.inf)
        return layouts[int(np.minimum(logs, reached).sum(axis=1).argmin())]

    chosen: list[Layout] = []
    for _ in range(2 * _FOR_SYMBOLIC_SIZES):  # The second round replaces the early compromises.
        chosen = chosen[1 - _FOR_SYMBOLIC_SIZES :]
        chosen.append(best_with(chosen))
    useful = {min(chosen, key=lambda each: times[each][k]) for k in range(len(times[chosen[0]]))}
    kept = [layout for layout in dict.fromkeys(chosen) if layout in useful]

    # Where the launch takes most of the time, a second tiling is no use to a contest.
    fewest = 1 if all(problem.is_tiny for problem in problems) else _FOR_FIXED_SIZES

    def gain(layout: Layout) -> float:
        """The most that a tiling saves at any size, as a ratio."""
        others = [times[other] for other in kept if other is not layout]
        return max(min(row[k] for row in others) / own for k, own in enumerate(times[layout]))

    while len(kept) > fewest and gain(weakest := min(kept, key=gain)) < _WORTHWHILE_GAIN:
        kept.remove(weakest)
    return sorted(kept, key=lambda layout: sum(map(math.log, times[layout])))
