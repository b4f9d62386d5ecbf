"""Pad, in all modes, with pads that are negative or symbolic."""

from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation, Results
from .registry import converts
from .scalars import Index, clamped, is_fixed, is_inside, only_element, reflected


@converts("Pad")
def _pad(op: Operation) -> Results:
    x, pads = op.input(0), op.sizes(1, signed=True)
    mode = op.choice("mode", "constant", ("constant", "edge", "reflect", "wrap"))
    axes = op.required_constant(3, "axes").tolist() if op.optional(3) else range(x.rank)
    if len(pads) != 2 * len(axes):
        op.refuse(f"has {len(pads)} pads for {len(axes)} axes. Export the model again.")
    margins = {
        op.checked_axis(axis, x.rank): (before, after)
        for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False)
        if not (is_fixed(before, 0) and is_fixed(after, 0))
    }
    if not margins:
        return x
    shape = [size + sum(margins.get(axis, ())) for axis, size in enumerate(x.shape)]
    fill = op.optional(2)
    if not fill or any(is_fixed(size, 0) for size in fill.shape):
        fill = op.constant(0, x.dtype)

    def element(
        index: Index, data: te.Tensor, value: te.Tensor, amounts: list[list[Size]]
    ) -> PrimExpr:
        place = list(index)
        for axis, (before, after) in zip(margins, amounts, strict=True):
            place[axis] = _source(mode, index[axis] - before, data.shape[axis], before, after)
        if mode != "constant":
            return data(*place)
        inside = is_inside(
            [place[axis] for axis in margins], [data.shape[axis] for axis in margins]
        )
        return te.if_then_else(inside, data(*place), only_element(value).astype(x.dtype))

    return op.compute(shape, element, x, fill, list(margins.values()))


def _source(mode: str, position: PrimExpr, size: Size, before: Size, after: Size) -> PrimExpr:
    """Negative pads crop first, and only what is left is repeated."""
    if mode == "constant":
        return position
    start, end = te.max(-int64(before), 0), size + te.min(int64(after), 0)
    length = te.max(end - start, 1)
    if mode == "edge":
        return start + clamped(position - start, length)
    if mode == "wrap":
        return start + (position - start) % length
    return start + reflected(position - start, length, corners=True)
