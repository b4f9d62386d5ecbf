"""Quantizing and its inverse, computed in float32."""

import numpy as np
from tvm import te

from ...tvm_compat.types import PrimExpr
from .arithmetic import rounded
from .operation import Operation, Results
from .registry import MICROSOFT, converts
from .scalars import Index, clamped, is_fixed
from .tensor import Tensor, replaced

_TYPES = ("int8", "uint8", "int16", "uint16", "int32")


def quantized(x: Tensor, scale: Tensor, zero: Tensor | None, dtype: str) -> Tensor:
    """Rounds halves to even, and only then adds the zero point."""
    # Relay would multiply by the rounded reciprocal of a constant without axes.
    divisor = scale.astype("float32") if scale.rank else scale.astype("float32").reshape([1])
    steps = x.astype("float32") / divisor
    return saturated(steps if x.rank else steps.reshape([]), zero, dtype)


def saturated(steps: Tensor, zero: Tensor | None, dtype: str) -> Tensor:
    limits = np.iinfo(dtype)
    level = rounded(steps) + zero.astype("float32") if zero else rounded(steps)
    return level.clip(limits.min, limits.max).astype(dtype)


def centred(x: Tensor, zero: Tensor | None, dtype: str = "float32") -> Tensor:
    return x.astype(dtype) - zero.astype(dtype) if zero else x.astype(dtype)


def dequantized(x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    return centred(x, zero) * scale.astype("float32")


def aligned(parameter: Tensor, axis: int, rank: int) -> Tensor:
    """A scale or a zero point, for the whole tensor or for each entry of one axis."""
    if all(is_fixed(size, 1) for size in parameter.shape):
        return parameter.reshape([]) if parameter.rank else parameter
    return parameter.along(axis % rank, rank) if parameter.rank == 1 else parameter


def _parameters(op: Operation) -> tuple[Tensor, Tensor | None]:
    x, block = op.input(0), op.attribute("block_size", 0)

    def spread(parameter: Tensor) -> Tensor:
        if all(is_fixed(size, 1) for size in parameter.shape):
            return aligned(parameter, 0, x.rank)
        axis = op.axis(1, x.rank)
        if not block:
            return op.with_shape(parameter, [x.shape[axis]]).along(axis, x.rank)

        def of_block(index: Index, values: te.Tensor) -> PrimExpr:
            return values(*map(clamped, replaced(index, axis, index[axis] // block), values.shape))

        return op.compute(x.shape, of_block, parameter)

    zero = op.optional(2)
    return spread(op.input(1)), spread(zero) if zero else None


def _require_integers(op: Operation, dtype: str) -> None:
    if dtype not in _TYPES:
        op.refuse(
            f"has the type {dtype}, which is not supported. Quantize to 8 or 16 bit integers."
        )


@converts("QuantizeLinear")
@converts("QuantizeLinear", domain=MICROSOFT)
def _quantize(op: Operation) -> Results:
    zero = op.optional(2)
    dtype = op.element_type("output_dtype", zero.dtype if zero else "uint8")
    _require_integers(op, dtype)
    return quantized(op.input(0), *_parameters(op), dtype)


@converts("DequantizeLinear")
@converts("DequantizeLinear", domain=MICROSOFT)
def _dequantize(op: Operation) -> Results:
    _require_integers(op, op.input(0).dtype)
    result = dequantized(op.input(0), *_parameters(op))
    return result.astype(op.element_type("output_dtype", op.input(1).dtype))


@converts("DynamicQuantizeLinear")
def _quantize_dynamically(op: Operation) -> Results:
    x = op.input(0)
    low = x.reduce("min", range(x.rank), keep=False).apply("minimum", 0)
    span = x.reduce("max", range(x.rank), keep=False).apply("maximum", 0) - low
    scale = (span / op.constant([255], "float32")).reshape([]).where(span > 0, 1)
    zero = saturated(low * -1 / scale, None, "uint8")
    return [quantized(x, scale, zero, "uint8"), scale, zero]
