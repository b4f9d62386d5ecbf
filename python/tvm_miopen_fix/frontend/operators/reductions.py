"""The Reduce operators. Relay heeds only the first of the axes that come as an input."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .operation import Operation, Results
from .registry import converts
from .scalars import is_fixed, is_float
from .tensor import Tensor

Axes = Sequence[int]


def _log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    limit = float(np.finfo(x.dtype).max)  # Subtracting an infinite peak would give NaN.
    peak = x.reduce("max", axes).clip(-limit, limit)
    return (x - peak).apply("exp").reduce("sum", axes).apply("log") + peak


# Each with its value for an empty set. They get half precision as float32.
_REDUCTIONS: dict[str, tuple[Callable[[Tensor, Axes], Tensor], float]] = {
    "ReduceL1": (lambda x, axes: x.apply("abs").reduce("sum", axes), 0),
    "ReduceL2": (lambda x, axes: (x * x).reduce("sum", axes).apply("sqrt"), 0),
    "ReduceLogSum": (lambda x, axes: x.reduce("sum", axes).apply("log"), -math.inf),
    "ReduceLogSumExp": (_log_sum_exp, -math.inf),
    "ReduceMax": (lambda x, axes: x.reduce("max", axes), -math.inf),
    "ReduceMean": (lambda x, axes: x.reduce("mean", axes), 0),
    "ReduceMin": (lambda x, axes: x.reduce("min", axes), math.inf),
    "ReduceProd": (lambda x, axes: x.reduce("prod", axes), 1),
    "ReduceSum": (lambda x, axes: x.reduce("sum", axes), 0),
    "ReduceSumSquare": (lambda x, axes: (x * x).reduce("sum", axes), 0),
}
_NEED_FLOATS = ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp")


@converts(*_REDUCTIONS)
def _reduce(op: Operation) -> Results:
    x = op.input(0)
    axes = _axes(op, x.rank)
    keep = op.attribute("keepdims", 1)
    shape = [1 if axis in axes else n for axis, n in enumerate(x.shape) if keep or axis not in axes]
    reduce, of_nothing = _REDUCTIONS[op.op_type]
    if any(is_fixed(x.shape[axis], 0) for axis in axes):
        return op.filled(shape, _nearest_value(of_nothing, x.dtype), x.dtype)
    if op.op_type in _NEED_FLOATS and not is_float(x.dtype):
        operand = x.astype("float64")
    elif op.op_type == "ReduceMean" and x.dtype in ("int32", "uint32"):  # The sum may not fit.
        operand = x.astype("int64")
    else:
        operand = x.astype("int32") if x.dtype in ("bool", "int8", "uint8") else x.widened()
    result = reduce(operand, axes).astype(x.dtype)
    return result if keep else result.reshape(shape)


def _axes(op: Operation, rank: int) -> list[int]:
    given = op.optional(1)
    if given and not any(is_fixed(size, 0) for size in given.shape):
        axes = op.required_constant(1, "axes").ravel().tolist()
    else:
        axes = op.attribute("axes", [])
    if not axes and not op.attribute("noop_with_empty_axes", 0):
        axes = list(range(rank))
    return sorted({op.checked_axis(axis, rank) for axis in axes})


def _nearest_value(value: float, dtype: str) -> float:
    if dtype == "bool":
        return value > 0
    return value if is_float(dtype) else min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max)
