"""Holds each node to the limits of `onnx/limits.py`, before its converter runs and after."""

import itertools
import math
from collections.abc import Iterable, Sequence

from ..tvm_compat.releases import RELAX, RELAY
from ..tvm_compat.types import Size
from .onnx.graph import BROADCASTING
from .onnx.limits import MOST_ELEMENTS, MOST_STEPS, require_shape, require_steps
from .operators.operation import Operation, Value
from .operators.tensor import Tensor

# Relay counts in 32 bits, and cannot leave a constant to the GPU.
_MOST_ELEMENTS = {RELAX: MOST_ELEMENTS, RELAY: 2**31 - 1}
MOST_FROM_CONSTANTS = {RELAX: 2**32, RELAY: 2**28}
_MOST_IN_TABLE = 2**24
_GROWING = {*BROADCASTING, "Concat", "Gather", "GatherND", "Pad"}
_TABLES = ("BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix")


def require_modest_request(op: Operation) -> None:
    """Refuses a node whose converter would do the work before its result could be checked."""
    if op.op_type == "SplitToSequence":
        require_steps(op.label, _parts(op), "parts")
    elif op.op_type in _TABLES and (length := _numbers(op, 0)):
        bins = [size // 2 + 1 for size in _numbers(op, 1)]
        require_shape(op.label, [*bins, *length], _MOST_IN_TABLE)
    elif op.op_type in ("ConstantOfShape", "Expand", "Range", "Tile"):
        require_shape(op.label, _filled_shape(op), _limit(op))
    elif has_only_constants(op) and op.op_type in _GROWING:
        require_shape(op.label, folded_shape(op), _limit(op))


def require_modest_results(op: Operation, results: Iterable[Value | None]) -> None:
    limit = _limit(op)
    for result in results:
        if isinstance(result, Tensor):
            require_shape(op.label, result.shape, limit)


def has_only_constants(op: Operation) -> bool:
    return all(isinstance(value, Tensor) and value.read for value in op.given if value)


def folded_shape(op: Operation) -> Sequence[Size]:
    """Returns a shape with at least as many elements as NumPy computes for a node of constants."""
    first, *others = shapes = [tensor.shape for tensor in op.optional_inputs if tensor]
    if op.op_type in BROADCASTING:
        return _broadcast(shapes)
    if op.op_type == "Concat":
        return [sum(map(math.prod, shapes))]
    if op.op_type == "Gather":
        axis = op.axis(0, len(first))
        return [*first[:axis], *others[0], *first[axis + 1 :]]
    if op.op_type == "GatherND":
        return [*others[0][:-1], *first[int(others[0][-1]) :]]
    shape = list(first)
    if op.op_type == "Pad":
        axes = _numbers(op, 3) or range(len(shape))
        for axis, pad in zip(itertools.cycle(axes), _numbers(op, 1)):
            shape[op.checked_axis(axis, len(shape))] += max(pad, 0)
    return shape


def _limit(op: Operation) -> int:
    most = _MOST_ELEMENTS[op.generation]
    if not has_only_constants(op):
        return most
    weights = sum(math.prod(map(int, x.shape)) for x in op.optional_inputs if x)
    return min(most, max(MOST_FROM_CONSTANTS[op.generation], weights))


def _numbers(op: Operation, position: int) -> list[int]:
    """Returns the numbers of an input that lists sizes, or none if they are not fixed."""
    if (tensor := op.optional(position)) is None:
        return []
    require_shape(op.label, tensor.shape, MOST_STEPS)
    return [] if (array := tensor.array) is None else list(array.ravel().tolist())


def _broadcast(shapes: Iterable[Sequence[Size]]) -> list[int]:
    axes = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return [max(size if isinstance(size, int) else 1 for size in sizes) for sizes in axes][::-1]


def _filled_shape(op: Operation) -> Sequence[Size]:
    """Computes in Python's integers, since TVM's would wrap around."""
    if op.op_type == "ConstantOfShape":
        return _numbers(op, 0)
    if op.op_type == "Expand":
        return _broadcast([op.input(0).shape, _numbers(op, 1)])
    if op.op_type == "Tile":
        axes = zip(_broadcast([op.input(0).shape]), _numbers(op, 1), strict=False)
        return [size * repeats for size, repeats in axes]
    bounds = [number for position in range(3) for number in _numbers(op, position)]
    if len(bounds) != 3 or not bounds[2]:
        return []
    start, limit, step = bounds
    return [math.ceil(min(max((limit - start) / step, 0), 2**64))]


def _parts(op: Operation) -> int:
    shape = op.input(0).shape
    size, lengths = shape[op.axis(0, len(shape))], _numbers(op, 1) if op.has(1) else [1]
    return size // max(lengths[0], 1) if isinstance(size, int) and len(lengths) == 1 else 0
