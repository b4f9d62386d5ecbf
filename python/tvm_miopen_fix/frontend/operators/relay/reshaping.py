"""Converts the operators that keep a tensor's elements in their order, and Transpose."""

from ....tvm_compat.releases import RELAY
from ....tvm_compat.tir import product
from ....tvm_compat.types import Size
from ...relay.operation import RelayOperation
from ..operation import Results
from ..registry import converts
from ..tensor import Tensor


@converts("Identity", on=RELAY)
def _identity(op: RelayOperation) -> Results:
    return op.value(0)


@converts("Cast", "CastLike", on=RELAY)
def _cast(op: RelayOperation) -> Results:
    """Relay's fails on `saturate`, which means nothing for the types that are supported."""
    return op.input(0).astype(op.input(1).dtype if op.has(1) else op.element_type("to", ""))


@converts("Reshape", on=RELAY)
def _reshape(op: RelayOperation) -> Results:
    old, given = op.input(0).shape, op.sizes(1, signed=True)
    keeps = 0 if op.attribute("allowzero", 0) else len(old)
    sizes = [old[axis] if size == 0 and axis < keeps else size for axis, size in enumerate(given)]
    if sizes.count(-1) == 1 and (rest := -product(sizes)):
        sizes[sizes.index(-1)] = product(old) // rest
    fits = all(size >= 0 for size in sizes) and product(sizes) == product(old)
    op.require(fits, f"cannot reshape {list(old)} to {given}")
    return _reshaped(op, sizes)


@converts("Flatten", on=RELAY)
def _flatten(op: RelayOperation) -> Results:
    shape, axis = op.input(0).shape, op.attribute("axis", 1)
    op.require(abs(axis) <= len(shape), f"has the axis {axis} for a rank of {len(shape)}")
    return _reshaped(op, [product(shape[:axis]), product(shape[axis:])])


@converts("Squeeze", on=RELAY)
def _squeeze(op: RelayOperation) -> Results:
    shape = op.input(0).shape
    given = op.required_constant(1, "axes").ravel().tolist() if op.has(1) else []
    axes = op.distinct_axes(given, len(shape)) or [a for a, size in enumerate(shape) if size == 1]
    op.require(all(shape[axis] == 1 for axis in axes), f"needs the size 1 on the axes {axes}")
    return _reshaped(op, [size for axis, size in enumerate(shape) if axis not in axes])


@converts("Unsqueeze", on=RELAY)
def _unsqueeze(op: RelayOperation) -> Results:
    shape, axes = list(op.input(0).shape), op.required_constant(1, "axes").ravel().tolist()
    for axis in sorted(op.distinct_axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return _reshaped(op, shape)


def _reshaped(op: RelayOperation, sizes: list[Size]) -> Tensor:
    x = op.input(0)
    if 0 in sizes:
        return op.filled(sizes, 0, x.dtype)
    return x if tuple(sizes) == x.shape else x.reshape(sizes)


@converts("Transpose", on=RELAY)
def _transpose(op: RelayOperation) -> Results:
    x = op.input(0)
    order = op.distinct_axes(op.attribute("perm", range(x.rank)[::-1]), x.rank)
    op.require(len(order) == x.rank, f"needs a permutation of {x.rank} axes")
    return x.transpose(*order)
