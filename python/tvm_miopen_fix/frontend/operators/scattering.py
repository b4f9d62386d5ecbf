"""Operators that write by index.

Updates that are combined with the old value take turns in one thread, so they need no atomic
operation and always give the same result.
"""

import operator
from collections.abc import Callable, Sequence

from tvm import te

from ...offload.kernel_language import GlobalArray, nested_loops, threads, threads_over
from ...tvm_compat.tir import product, unflattened
from ...tvm_compat.types import PrimExpr
from .gathering import coordinate_count
from .indices import checked_indices
from .operation import Operation, Results
from .pooling import unpooled_shape
from .registry import converts
from .scalars import Index, from_either_end
from .tensor import Tensor, replaced

_COMBINERS: dict[str, Callable[[PrimExpr, PrimExpr], PrimExpr]] = {
    "none": lambda old, new: new,
    "add": operator.add,
    "mul": operator.mul,
    "max": te.max,
    "min": te.min,
}


def _scattered(
    op: Operation,
    operands: Sequence[Tensor],
    colliding: Sequence[int],
    target: Callable[[Index, GlobalArray, GlobalArray], Index],
) -> Tensor:
    """Only updates that differ in nothing but the `colliding` axes can have the same target."""
    data, indices, updates = operands
    reduction = op.choice("reduction", "none", _COMBINERS)
    if reduction == "none":
        colliding = []
    else:
        data, updates = data.widened(), updates.widened()

    def program(
        old: GlobalArray, chosen: GlobalArray, new: GlobalArray, result: GlobalArray
    ) -> None:
        with threads_over(old.shape) as index:
            result[index] = old(*index)
        apart = [1 if axis in colliding else size for axis, size in enumerate(new.shape)]
        with (
            threads(product(apart)) as thread,
            nested_loops([new.shape[a] for a in colliding]) as steps,
        ):
            index = unflattened(thread, apart)
            for axis, step in zip(colliding, steps, strict=True):
                index[axis] = step
            place = target(index, chosen, result)
            result[place] = _COMBINERS[reduction](result(*place), new(*index))

    (result,) = op.launch(program, [data, indices, updates], (data.shape, data.dtype))
    return result.astype(operands[0].dtype)


def _along_axis(op: Operation, data: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    indices = checked_indices(op, data, indices, [axis])

    def target(index: Index, chosen: GlobalArray, result: GlobalArray) -> Index:
        return replaced(index, axis, from_either_end(chosen(*index), result.shape[axis]))

    return _scattered(op, [data, indices, op.with_shape(updates, indices.shape)], [axis], target)


@converts("ScatterElements")
def _scatter_elements(op: Operation) -> Results:
    data, indices, updates = op.inputs
    axis = op.axis(0, data.rank)
    for other in set(range(data.rank)) - {axis}:
        op.require(
            indices.shape[other] <= data.shape[other], "needs indices no larger than its data"
        )
    return _along_axis(op, data, indices, updates, axis)


@converts("ScatterND")
def _scatter_nd(op: Operation) -> Results:
    data, indices, updates = op.inputs
    count, rows = coordinate_count(op, indices, data.rank), indices.rank - 1
    indices = checked_indices(op, data, indices, range(count))
    updates = op.with_shape(updates, [*indices.shape[:-1], *data.shape[count:]])

    def target(index: Index, chosen: GlobalArray, result: GlobalArray) -> Index:
        place = [from_either_end(chosen(*index[:rows], k), result.shape[k]) for k in range(count)]
        return [*place, *index[rows:]]

    return _scattered(op, [data, indices, updates], range(rows), target)


@converts("MaxUnpool")
def _max_unpool(op: Operation) -> Results:
    shape = unpooled_shape(op)
    values, places = op.input(0).flat(), op.input(1).flat()
    zeros = op.compute([product(shape)], lambda _: te.const(0, values.dtype))
    return _along_axis(op, zeros, places, values, 0).reshape(shape)
