"""Fourier transforms, summed directly, and the windows and filter banks that go with them."""

import math

import numpy as np
from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size
from ..onnx.evaluation import evaluate
from .operation import Operation, Results
from .registry import converts
from .scalars import Index, is_fixed, real, taps
from .tensor import Tensor, replaced

# The weights of the cosines of 0, 1 and 2 turns across the window.
_WINDOWS: dict[str, tuple[float, ...]] = {
    "BlackmanWindow": (0.42, -0.5, 0.08),
    "HammingWindow": (25 / 46, -21 / 46),
    "HannWindow": (0.5, -0.5),
}


@converts(*_WINDOWS)
def _window(op: Operation) -> Results:
    length = op.required_constant(0, "size").item()
    angles = np.arange(length) * math.tau / max(length - 1 + op.attribute("periodic", 1), 1)
    weights = _WINDOWS[op.op_type]
    if op.op_type == "HammingWindow" and op.opset >= 29:
        weights = (op.number("alpha", 0.54), -op.number("beta", 0.46))
    values = sum(weight * np.cos(k * angles) for k, weight in enumerate(weights))
    return op.constant(values, op.element_type("output_datatype", "float32"))


@converts("MelWeightMatrix")
def _filter_bank(op: Operation) -> Results:
    parameters = [op.required_constant(k, "parameters") for k in range(op.input_count)]
    bank = evaluate(op.op_type, parameters, op.attributes, op.opset)
    return op.constant(bank, op.element_type("output_datatype", "float32"))


def _unit_circle(op: Operation, length: Size, dtype: str, sign: int) -> Tensor:
    """The cosine and the sine of each multiple of a turn's `length`th part."""

    def element(index: Index, steps: Size) -> PrimExpr:
        turns = real(index[0]).astype(dtype) / real(steps).astype(dtype)
        angle = turns * te.const(sign * 2 * math.pi, dtype)
        return te.if_then_else(index[1] < 1, te.cos(angle), te.sin(angle))

    return op.compute([length, 2], element, length)


def _transform(
    op: Operation, x: Tensor, axis: int, length: Size, shape: list[Size], sign: int
) -> Tensor:
    """Entries past the end of `axis` count as zeros. The last axis holds the one or two parts."""
    if not (is_fixed(x.shape[-1], 1) or is_fixed(x.shape[-1], 2)):
        op.refuse("needs a last axis of size 1 for a real signal, or 2 for a complex one.")
    is_complex = x.shape[-1] == 2

    def element(index: Index, data: te.Tensor, circle: te.Tensor, terms: Size) -> PrimExpr:
        (step,), part = taps([terms]), index[-1]
        place = replaced(index[:-1], axis, step)
        turn = int64(step) * index[axis] % circle.shape[0]
        value = data(*place, 0) * circle(turn, part)
        if is_complex:
            crossed = data(*place, 1) * circle(turn, 1 - part)
            value += te.if_then_else(part < 1, -crossed, crossed)
        return te.sum(value, step)

    circle = _unit_circle(op, length, x.dtype, sign)
    return op.compute(shape, element, x, circle, op.smaller(length, x.shape[axis]))


@converts("DFT")
def _dft(op: Operation) -> Results:
    x = op.input(0).widened()
    axis = op.attribute("axis", 1 if op.opset < 20 else -2)
    axis = op.checked_axis(
        op.required_constant(2, "axis").item() if op.optional(2) else axis, x.rank
    )
    inverse = op.attribute("inverse", 0)
    one_sided = op.attribute("onesided", 0)
    given = x.shape[axis]
    to_real = inverse and one_sided
    (length,) = op.sizes(1) if op.optional(1) else [2 * (given - 1) if to_real else given]
    count = length // 2 + 1 if one_sided and not inverse else length
    if to_real:
        x = _with_mirrored_half(
            op, x.narrow(axis, 0, op.smaller(given, length // 2 + 1)), axis, length
        )
    shape = [*replaced(x.shape[:-1], axis, count), 1 if to_real else 2]
    result = _transform(op, x, axis, length, shape, 1 if inverse else -1)
    if inverse:
        result = op.compute(shape, lambda i, y, n: y(*i) / real(n).astype(x.dtype), result, length)
    return result.astype(op.input(0).dtype)


def _with_mirrored_half(op: Operation, spectrum: Tensor, axis: int, length: Size) -> Tensor:
    """For the real part of the inverse, a bin's mirror image counts as the bin once more."""

    def element(index: Index, x: te.Tensor, size: Size) -> PrimExpr:
        mirrored = te.all(index[axis] > 0, index[axis] * 2 < size)
        return te.if_then_else(mirrored, x(*index) + x(*index), x(*index))

    return op.compute(spectrum.shape, element, spectrum, length)


@converts("STFT")
def _stft(op: Operation) -> Results:
    signal, window, (hop,) = op.input(0).widened(), op.optional(2), op.sizes(1)
    if signal.rank == 2:  # As PyTorch exports it.
        signal = signal.reshape([*signal.shape, 1])
    if window:
        length = window.shape[0]
    else:
        (length,) = (
            op.sizes(3) if op.optional(3) else op.refuse("has no window and no frame_length.")
        )
    batch, samples, parts = signal.shape
    count = (samples - length) // hop + 1

    def framed(index: Index, x: te.Tensor, taper: te.Tensor, step: Size) -> PrimExpr:
        value = x(index[0], index[1] * step + index[2], index[3])
        return value if taper is None else value * taper(index[2]).astype(signal.dtype)

    frames = op.compute([batch, count, length, parts], framed, signal, window, hop)
    bins = length // 2 + 1 if op.attribute("onesided", 1) else length
    return _transform(op, frames, 2, length, [batch, count, bins, 2], -1).astype(op.input(0).dtype)
