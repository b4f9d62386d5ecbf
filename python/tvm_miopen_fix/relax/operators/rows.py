"""The rows of a tensor that a reduction runs over."""

from collections.abc import Callable, Sequence
from typing import Any

from tvm import te

from ...tvm_compat.types import PrimExpr, Size


class Rows:
    """A tensor's axes, divided into those that a reduction runs over and the others.

    With `group`, which is an axis and a length, it also runs over so many neighbours on that axis.
    """

    def __init__(
        self, shape: Sequence[PrimExpr], axes: Sequence[int], group: tuple[int, int] | None = None
    ) -> None:
        self._extents: dict[int, Size] = {int(axis) % len(shape): shape[int(axis)] for axis in axes}
        self._group_axis, self._group = group or (-1, 1)
        self._kept = [axis for axis in range(len(shape)) if axis not in self._extents]
        self._rank = len(shape)
        self.shape = [
            shape[axis] // self._group if axis == self._group_axis else shape[axis]
            for axis in self._kept
        ]
        if self._group > 1:
            self._extents[self._group_axis] = self._group
        self.length = te.const(1, "int64")
        for extent in self._extents.values():
            self.length *= extent

    def row_of(self, point: Sequence[PrimExpr]) -> list[PrimExpr]:
        return [point[a] // self._group if a == self._group_axis else point[a] for a in self._kept]

    def reduce(
        self,
        name: str,
        body: Callable[[list[PrimExpr], list[PrimExpr]], PrimExpr],
        **options: object,
    ) -> Any:
        """One result for each row. `body` gets a point in the row, and the axes that move it."""
        axes = {a: te.reduce_axis((0, self._extents[a]), f"k{a}") for a in sorted(self._extents)}

        def element(*row: PrimExpr) -> PrimExpr:
            at = {axis: step.var for axis, step in axes.items()}
            for axis, position in zip(self._kept, row, strict=True):
                at[axis] = position * self._group + at[axis] if axis in at else position
            return body([at[axis] for axis in range(self._rank)], list(axes.values()))

        return te.compute(self.shape, element, name=name, **options)
