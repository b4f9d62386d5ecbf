"""Makes an index or a length that is out of range an error that names the node."""

from collections.abc import Sequence

from tvm import te

from ...offload.checks import reporting_index
from ...offload.index_guards import describe_axes, wrapped_index
from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation
from .scalars import Index, clamped, is_float, whole
from .tensor import Tensor


def checked_indices(op: Operation, data: Tensor, indices: Tensor, axes: Sequence[int]) -> Tensor:
    """Checks indices into axes of `data`. Several axes go with the last axis of `indices`."""
    fixed = indices.array
    if not axes or (fixed is not None and not fixed.size):
        return indices
    if fixed is None:
        where = describe_axes(op.label, axes, data.dtype, data.shape)

        def element(index: Index, given: te.Tensor, sizes: Sequence[Size]) -> PrimExpr:
            return wrapped_index(given(*index), sizes, index[-1] if index else 0, where)

        return op.compute(indices.shape, element, indices, [data.shape[axis] for axis in axes])
    for column, axis in zip(fixed.reshape(-1, len(axes)).T, axes, strict=True):
        low, high = int(column.min()), int(column.max())
        index, needed = (low, -low) if -low > high else (high, high + 1)
        op.require(needed <= data.shape[axis], f"needs an axis {axis} that has the index {index}")
    return indices


def checked_range(op: Operation, numbers: Tensor, last: Size, what: str) -> Tensor:
    """Returns lengths or positions as int64, which must lie between 0 and `last`."""
    if (fixed := numbers.array) is not None:
        for number in (fixed.min(), fixed.max()) if fixed.size else ():
            need = f"has {number} in its {what}, which is out of range"
            op.require(bool(0 <= number < 2**62), need)
            op.require(int(number) <= last, need)
        return numbers.astype("int64")
    where = f"{op.label}, whose {what} must lie between 0 and {last}"

    def element(index: Index, given: te.Tensor, limit: Size) -> PrimExpr:
        number = whole(given(*index)) if is_float(numbers.dtype) else int64(given(*index))
        is_bad = te.any(number < 0, number > int64(limit))
        return reporting_index(clamped(number, limit + 1), is_bad, number, where)

    return op.compute(numbers.shape, element, numbers, last)
