"""Operators that read by index. Negative indices count from the end."""

import numpy as np
from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size
from .indices import checked_indices, checked_range
from .operation import Operation, Results
from .registry import converts
from .scalars import Index, clamped, from_either_end, is_fixed, only_element, or_zero
from .tensor import Tensor, replaced

_NO_LARGER = "needs indices no larger than its data"


def coordinate_count(op: Operation, indices: Tensor, most: int) -> int:
    """How many axes each row of `indices` addresses."""
    count = indices.shape[-1] if indices.rank else None
    if not isinstance(count, int) or count > most:
        op.refuse(f"needs indices whose last axis has a fixed size of {most} at most.")
    return count


@converts("Gather")
def _gather(op: Operation) -> Results:
    data, indices = op.inputs
    axis = op.axis(0, data.rank)
    indices = checked_indices(op, data, indices, [axis])
    if (positions := indices.array) is not None and (table := data.array) is not None:
        return op.constant(np.take(table, positions, axis))
    end = axis + indices.rank
    shape = [*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]]
    if positions is not None and positions.size == 1:
        only = int(positions.item())
        return data.narrow(axis, only if only >= 0 else data.shape[axis] + only, 1).reshape(shape)

    def element(index: Index, x: te.Tensor, chosen: te.Tensor) -> PrimExpr:
        position = from_either_end(chosen(*index[axis:end]), x.shape[axis])
        return x(*index[:axis], position, *index[end:])

    return op.compute(shape, element, data, indices)


@converts("GatherElements")
def _gather_elements(op: Operation) -> Results:
    data, indices = op.inputs
    axis = op.axis(0, data.rank)
    for other in set(range(data.rank)) - {axis}:
        op.require(indices.shape[other] <= data.shape[other], _NO_LARGER)
    indices = checked_indices(op, data, indices, [axis])

    def element(index: Index, x: te.Tensor, chosen: te.Tensor) -> PrimExpr:
        inside = list(map(clamped, index, x.shape))
        return x(*replaced(inside, axis, from_either_end(chosen(*index), x.shape[axis])))

    return op.compute(indices.shape, element, data, indices)


@converts("GatherND")
def _gather_nd(op: Operation) -> Results:
    data, indices = op.inputs
    batch, rows = op.attribute("batch_dims", 0), indices.rank - 1
    count = coordinate_count(op, indices, data.rank - batch)
    for axis in range(batch):
        if not is_fixed(data.shape[axis], 1):
            op.require(indices.shape[axis] <= data.shape[axis], _NO_LARGER)
    indices = checked_indices(op, data, indices, range(batch, batch + count))

    def element(index: Index, x: te.Tensor, chosen: te.Tensor) -> PrimExpr:
        place = [
            from_either_end(chosen(*index[:rows], k), x.shape[batch + k]) for k in range(count)
        ]
        return x(*map(clamped, index[:batch], x.shape), *place, *index[rows:])

    return op.compute([*indices.shape[:-1], *data.shape[batch + count :]], element, data, indices)


@converts("OneHot")
def _one_hot(op: Operation) -> Results:
    indices, (depth,) = op.input(0), op.sizes(1)
    depth = int(depth) if isinstance(depth, float) else depth  # ONNX allows any type of number.
    axis = op.axis(-1, indices.rank + 1)

    def element(index: Index, chosen: te.Tensor, values: te.Tensor, size: Size) -> PrimExpr:
        hot = int64(chosen(*index[:axis], *index[axis + 1 :]))
        is_hot = te.any(hot.equal(index[axis]), (hot + size).equal(index[axis]))
        return te.if_then_else(is_hot, values(1), values(0))

    shape = [*indices.shape[:axis], depth, *indices.shape[axis:]]
    return op.compute(shape, element, indices, op.input(2), depth)


@converts("ReverseSequence")
def _reverse_sequence(op: Operation) -> Results:
    batch, time = op.attribute("batch_axis", 1), op.attribute("time_axis", 0)
    data = op.input(0)
    lengths = checked_range(op, op.input(1), data.shape[time], "sequence_lens")

    def element(index: Index, x: te.Tensor, lengths: te.Tensor) -> PrimExpr:
        length = lengths(index[batch])
        source = te.if_then_else(index[time] < length, length - 1 - index[time], int64(index[time]))
        return x(*replaced(index, time, clamped(source, x.shape[time])))

    return op.compute(data.shape, element, data, op.with_shape(lengths, [data.shape[batch]]))


@converts("Trilu")
def _trilu(op: Operation) -> Results:
    data, upper = op.input(0), op.attribute("upper", 1)

    def element(index: Index, x: te.Tensor, k: te.Tensor) -> PrimExpr:
        above, diagonal = int64(index[-1] - index[-2]), only_element(k)
        return or_zero(above >= diagonal if upper else above <= diagonal, x(*index), data.dtype)

    return op.compute(data.shape, element, data, op.optional(1) or op.constant(0, "int64"))


@converts("EyeLike")
def _eye_like(op: Operation) -> Results:
    x, diagonal = op.input(0), op.attribute("k", 0)
    ones = op.compute(x.shape, lambda index: (index[1] - index[0]).equal(diagonal))
    return ones.astype(op.element_type("dtype", x.dtype))
