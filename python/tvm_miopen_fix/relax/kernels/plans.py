"""How the output of a kernel is divided among its threads.

The output is seen as rows and columns. The columns are the axes over which the results of
reductions are spread, as in a norm or a softmax; most kernels have none. A team of threads takes a
tile of rows, and shares out the terms of the reductions and the columns.
"""

from dataclasses import dataclass, replace

from . import indices
from .indices import Index, index
from .survey import NeedsMemoryError, Survey, Total
from .teams import Team

_MOST_TOTALS = 8  # In one kernel; each needs shared memory.


@dataclass(frozen=True)
class Digit:
    """An axis of the output, or a factor of one: a step in it is `unit` steps along the axis."""

    axis: int
    extent: Index
    unit: int = 1


@dataclass(frozen=True)
class Span:
    """Digits counted as one, of which a thread takes `tile` successive positions.

    Threads follow each other along the last span, but first, `near` at a time, along this one.
    """

    digits: tuple[Digit, ...]
    tile: int = 1
    near: int = 1

    @property
    def extent(self) -> Index:
        return indices.volume(digit.extent for digit in self.digits)


@dataclass(frozen=True)
class Plan:
    rows: tuple[Span, ...]
    columns: tuple[Digit, ...] = ()
    team: Team = Team()  # noqa: RUF009
    # Above 1, the kernel has too few rows: its reductions should be split in so many shares.
    shares: int = 1

    def with_leading_axis(self, extent: int) -> "Plan":
        """For an output without columns that has gained a first axis."""
        moved = (
            replace(span, digits=tuple(replace(d, axis=d.axis + 1) for d in span.digits))
            for span in self.rows
        )
        return Plan((Span((Digit(0, index(extent)),)), *moved), team=self.team)


def rows_and_columns(survey: Survey) -> tuple[tuple[Digit, ...], tuple[Digit, ...]]:
    """Raises `NeedsMemoryError` for a reduction that does not fit the others or the output."""
    splits, count = [], 0
    for total in survey.totals:
        splits.append(_split(survey, total))
        count += len(total.stage.outputs)
        if total.stage is not survey.stage and (splits[-1] != splits[0] or count > _MOST_TOTALS):
            raise NeedsMemoryError(total.stage)
    if splits and splits[-1] != splits[0]:
        raise NeedsMemoryError(survey.totals[0].stage)
    return splits[0] if splits else (_whole_axes(survey), ())


def _whole_axes(survey: Survey) -> tuple[Digit, ...]:
    return tuple(Digit(axis, size) for axis, size in enumerate(survey.shape) if size.constant != 1)


def _split(survey: Survey, total: Total) -> tuple[tuple[Digit, ...], tuple[Digit, ...]]:
    """The digits that select the total, and the others."""
    results = indices.volume(survey.memory.sizes.shape(total.stage.outputs[0]))
    if (results - indices.volume(survey.shape)).low >= 0:
        return _whole_axes(survey), ()
    rows, columns = [], []
    for digit in _whole_axes(survey):
        symbol = survey.symbols[digit.axis]
        uses = [coordinate for coordinate in total.point if symbol.atom in coordinate.roots]
        atom = uses[0].atom if len(uses) == 1 else None
        is_quotient = atom is not None and atom.op == "div" and atom.operands[0] == symbol
        group = atom.operands[1].constant if atom is not None and is_quotient else None
        if not uses:
            columns.append(digit)
        elif len(uses) == 1 and (uses[0] - symbol).constant is not None:
            rows.append(digit)
        elif group and digit.extent.alignment % group == 0:
            rows.append(Digit(digit.axis, digit.extent // group, group))
            columns.append(Digit(digit.axis, index(group)))
        else:
            raise NeedsMemoryError(total.stage)
    if columns and Span(tuple(columns)).extent != indices.volume(total.extents):
        raise NeedsMemoryError(total.stage)
    return tuple(rows), tuple(columns)
