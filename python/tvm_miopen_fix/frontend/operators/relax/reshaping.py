"""Converts the operators that keep a tensor's elements in their order."""

from collections.abc import Sequence

from tvm import relax, tirx

from ....tvm_compat.releases import RELAX
from ....tvm_compat.types import Size
from ...relax.known import numbers_of
from ...relax.operation import RelaxOperation
from ...relax.sizes.expressions import describe_shape, equal, is_number, select
from ..operation import Results
from ..registry import converts
from ..tensor import Tensor


@converts("Identity", on=RELAX)
def _identity(op: RelaxOperation) -> Results:
    return op.value(0)


@converts("Reshape", on=RELAX)
def _reshape(op: RelaxOperation) -> Results:
    algebra, old = op.algebra, op.input(0).shape
    given = op.sizes(1, signed=True)
    need = f"cannot reshape {describe_shape(old)} to {describe_shape(given)}"
    sizes = [_zero_replaced(op, size, axis) for axis, size in enumerate(given)]
    is_open = [algebra.decide(size < 0) for size in sizes]
    op.require(sum(flag is True for flag in is_open) <= 1, need)
    total = algebra.product(old)
    if any(flag is not False for flag in is_open):
        sizes = [algebra.as_size(select(f, 1, s)) for f, s in zip(is_open, sizes, strict=True)]
        rest = algebra.product(sizes)
        op.require(not algebra.same(rest, 0), need)
        missing = algebra.floor_divide(total, rest)
        sizes = [select(flag, missing, size) for flag, size in zip(is_open, sizes, strict=True)]
    sizes = op.simplified(sizes)
    op.require(equal(algebra.product(sizes), total), need)
    return _reshaped(op, sizes)


def _zero_replaced(op: RelaxOperation, size: Size, axis: int) -> Size:
    """A 0 stands for the input's size. One that comes from a size belongs to an empty tensor."""
    old = op.input(0).shape
    if op.attribute("allowzero", 0) or axis >= len(old):
        return size
    may_stand_for_old = is_number(size) or numbers_of(op.input(1)) is None
    return select(equal(size, 0), old[axis], size) if may_stand_for_old else size


@converts("Flatten", on=RELAX)
def _flatten(op: RelaxOperation) -> Results:
    shape, axis = op.input(0).shape, op.attribute("axis", 1)
    op.require(abs(axis) <= len(shape), f"has the axis {axis} for a rank of {len(shape)}")
    return _reshaped(op, [op.algebra.product(part) for part in (shape[:axis], shape[axis:])])


@converts("Squeeze", on=RELAX)
def _squeeze(op: RelaxOperation) -> Results:
    shape = op.input(0).shape
    if op.has(1) and (given := op.required_constant(1, "axes")).size:
        axes = op.distinct_axes(given.reshape(-1).tolist(), len(shape))
    else:
        axes = [axis for axis, size in enumerate(shape) if op.same_size(size, 1)]
        for size in shape:
            if not is_number(size):
                need = "has no axes, so its result would change rank (fix sizes with --shape)"
                op.require(tirx.Not(equal(size, 1)), need)
    ones = [1 if axis in axes else size for axis, size in enumerate(shape)]
    data = op.restated(op.input(0), ones)
    return op.apply("squeeze", [data], axes) if axes else data


@converts("Unsqueeze", on=RELAX)
def _unsqueeze(op: RelaxOperation) -> Results:
    axes = op.required_constant(1, "axes").reshape(-1).tolist()
    counted = sorted(op.distinct_axes(axes, op.input(0).rank + len(axes)))
    return op.apply("expand_dims", [op.input(0)], counted) if counted else op.input(0)


def _reshaped(op: RelaxOperation, sizes: Sequence[Size]) -> Tensor:
    old = op.input(0).shape
    if len(old) == len(sizes) and all(map(op.same_size, old, sizes)):
        return op.input(0)
    if all(map(is_number, sizes)) and 0 in sizes:  # TVM would take the 0 for the old size.
        return op.filled(sizes, 0, op.input(0).dtype)
    return op.tensor(relax.op.reshape(op.input(0).expr, relax.ShapeExpr(list(sizes))))
