"""Tilings: how the output of a kernel is divided among its threads.

The output is seen as rows and columns. The columns are the axes along which the result of a
reduction is broadcast, as in a norm or a softmax; most kernels have none. A thread group takes a
tile of rows, and its threads divide the terms of the reductions and the columns among them.
"""

from dataclasses import dataclass, replace

from . import indices
from .analysis import AccessAnalysis, NeedsMemoryError, ReductionUse
from .indices import Index, index
from .thread_groups import ThreadGroup

_MOST_REDUCTIONS = 8  # In one kernel; each needs shared memory.


@dataclass(frozen=True)
class SubAxis:
    """An axis of the output, or one factor of it, such as the groups of a channel axis."""

    axis: int
    extent: Index
    unit: int = 1  # The elements of the whole axis that one step passes.


@dataclass(frozen=True)
class FusedAxis:
    """Sub-axes that are flattened into one."""

    sub_axes: tuple[SubAxis, ...]
    tile: int = 1  # The consecutive elements that one thread takes.
    # How many consecutive threads take tiles along this axis. Others follow the last axis.
    adjacent: int = 1

    @property
    def extent(self) -> Index:
        return indices.volume(sub_axis.extent for sub_axis in self.sub_axes)


@dataclass(frozen=True)
class Tiling:
    rows: tuple[FusedAxis, ...]
    columns: tuple[SubAxis, ...] = ()
    group: ThreadGroup = ThreadGroup()  # noqa: RUF009
    # Above 1, there are too few rows to fill the GPU, so several blocks should reduce each.
    splits: int = 1

    def with_leading_axis(self, extent: int) -> "Tiling":
        """Returns the tiling of the same output, without columns, after it gains a first axis."""
        moved = (
            replace(fused, sub_axes=tuple(replace(d, axis=d.axis + 1) for d in fused.sub_axes))
            for fused in self.rows
        )
        return Tiling((FusedAxis((SubAxis(0, index(extent)),)), *moved), group=self.group)


def rows_and_columns(analysis: AccessAnalysis) -> tuple[tuple[SubAxis, ...], tuple[SubAxis, ...]]:
    """Divides the output's axes. Raises `NeedsMemoryError` for a reduction that does not fit."""
    divisions, count = [], 0
    for total in analysis.totals:
        divisions.append(_divided(analysis, total))
        count += len(total.stage.outputs)
        if total.stage is not analysis.stage and (
            divisions[-1] != divisions[0] or count > _MOST_REDUCTIONS
        ):
            raise NeedsMemoryError(total.stage)
    if divisions and divisions[-1] != divisions[0]:
        raise NeedsMemoryError(analysis.totals[0].stage)
    return divisions[0] if divisions else (_whole_axes(analysis), ())


def _whole_axes(analysis: AccessAnalysis) -> tuple[SubAxis, ...]:
    return tuple(
        SubAxis(axis, size) for axis, size in enumerate(analysis.shape) if size.constant != 1
    )


def _divided(
    analysis: AccessAnalysis, total: ReductionUse
) -> tuple[tuple[SubAxis, ...], tuple[SubAxis, ...]]:
    """Returns the sub-axes that select a reduction's result, and then all others."""
    results = indices.volume(analysis.memory.sizes.shape(total.stage.outputs[0]))
    if (results - indices.volume(analysis.shape)).low >= 0:
        return _whole_axes(analysis), ()
    rows, columns = [], []
    for sub_axis in _whole_axes(analysis):
        symbol = analysis.symbols[sub_axis.axis]
        uses = [coordinate for coordinate in total.point if symbol.atom in coordinate.roots]
        atom = uses[0].atom if len(uses) == 1 else None
        is_quotient = atom is not None and atom.op == "div" and atom.operands[0] == symbol
        factor = atom.operands[1].constant if atom is not None and is_quotient else None
        if not uses:
            columns.append(sub_axis)
        elif len(uses) == 1 and (uses[0] - symbol).constant is not None:
            rows.append(sub_axis)
        elif factor and sub_axis.extent.alignment % factor == 0:
            rows.append(SubAxis(sub_axis.axis, sub_axis.extent // factor, factor))
            columns.append(SubAxis(sub_axis.axis, index(factor)))
        else:
            raise NeedsMemoryError(total.stage)
    if columns and FusedAxis(tuple(columns)).extent != indices.volume(total.extents):
        raise NeedsMemoryError(total.stage)
    return tuple(rows), tuple(columns)
