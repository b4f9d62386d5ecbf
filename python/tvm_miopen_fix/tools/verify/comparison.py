"""How far a library's outputs are from the reference, and how far they may be."""

import math
from dataclasses import dataclass, field

import numpy as np

from ...library.signature import format_shape
from ...support.arrays import Array

# By the coarsest type that a model computes in, whatever the type of its outputs.
TOLERANCES = {"bfloat16": 2e-1, "float16": 4e-2, "float32": 1e-3, "float64": 1e-7}
NOISE_MARGIN = 2  # An error may be this many times the worst of its kind in the noisy runs.
MOST_NOISE = 1 / 3  # An RMS error. Twice as much would excuse an output that is simply wrong.
_POOLED_SHARE = 1 / 4  # Of the tolerance, for the RMS error of very many values.
_FEW_VALUES = 16  # So few say little of their own noise, and get the worst of any such slice.
_CHANNEL_SPREAD = 8  # How far the error of one noisy row may set a channel above the median one.
_LEAST_FLOAT16 = float(np.finfo("float16").smallest_normal)

_Pooling = tuple[int, ...]  # The axes over which errors are averaged. None of them: single values.


@dataclass(frozen=True)
class Comparison:
    name: str
    dtype: str
    shape: tuple[int, ...]
    problem: str | None  # None: the output matches.
    # These are None where there is nothing to measure.
    error: float | None = None  # The largest relative one, or for quantized values in steps.
    rms: float | None = None  # Of the errors, relative to that of the expected values.
    cosine: float | None = None
    noise: float | None = None  # The largest `rms` of the noisy runs.

    @property
    def may_be_rounding(self) -> bool:
        return self.problem is not None and self.error is not None and math.isfinite(self.error)


@dataclass
class Noise:
    """How far rounding alone has moved one output, in the noisy runs so far."""

    is_quantized: bool = False  # Its integers stand for reals, and may round to the next step.
    channel_axis: int | None = None  # Rounding cannot single out one slice along it.
    rms: float | None = None
    _worst: dict[_Pooling, Array] = field(default_factory=dict)  # For each slice, or for all.

    def add(self, noisy: Array, expected: Array) -> None:
        if noisy.shape != expected.shape or not expected.size or not _is_measured(expected, self):
            return
        rms = _rms_and_cosine(noisy, expected)[0] or 0.0
        self.rms = max(self.rms or 0.0, rms)
        if rms <= MOST_NOISE:
            errors = np.nan_to_num(_errors(noisy, expected), posinf=0.0)
            for axes in _poolings(errors.shape):
                pooled = _pooled(errors, axes)
                if _count(errors.shape, axes) < _FEW_VALUES:
                    pooled = pooled.max(initial=0)
                self._worst[axes] = np.maximum(self._worst.get(axes, 0.0), pooled)

    def level(self, axes: _Pooling) -> Array:
        """Returns the worst error of each slice. One that was lucky gets the median of all."""
        worst = self._worst.get(axes, np.zeros(()))
        return np.asarray(np.maximum(worst, np.median(worst)))


def compare(
    name: str, actual: Array, expected: Array, tolerance: float, noise: Noise | None = None
) -> Comparison:
    """Reals must agree within `tolerance`; all else, NaN and infinity too, must be the same.

    With `noise`, slices are judged too, and an error is accepted if rounding explains it.
    """

    def verdict(problem: str | None, *figures: float | None) -> Comparison:
        return Comparison(name, actual.dtype.name, actual.shape, problem, *figures)

    if actual.shape != expected.shape:
        return verdict(f"the shape should be {format_shape(expected.shape)}")
    # The reference computes bfloat16 as float32.
    if actual.dtype.name.replace("bfloat16", "float32") != expected.dtype.name:
        return verdict(f"the type should be {expected.dtype.name}")
    if not _is_measured(expected, noise):
        return verdict(_wrong_values((actual != expected).astype("uint8"), 0, actual, expected))
    errors = _errors(actual, expected)
    tolerance = tolerance if expected.dtype.kind == "f" else 1
    limit = float(_limits(errors.shape, (), tolerance, (noise or Noise()).level(())))
    problem = _wrong_values(errors, limit, actual, expected)
    if problem is None and noise is not None:
        problem = _wrong_slice(errors, tolerance, noise)
    largest = float(errors.max(initial=0))
    return verdict(
        problem, largest, *_rms_and_cosine(actual, expected), noise.rms if noise else None
    )


def _is_measured(expected: Array, noise: Noise | None) -> bool:
    return expected.dtype.kind == "f" or (noise is not None and noise.is_quantized)


@np.errstate(all="ignore")
def _errors(actual: Array, expected: Array) -> Array:
    """Returns relative errors for reals, and steps for quantized values."""
    dtype = expected.dtype
    actual, expected = actual.astype("float64"), expected.astype("float64")
    errors = np.abs(actual - expected)
    if dtype.kind == "f":
        floor = _LEAST_FLOAT16 if dtype == "float16" else 0.0
        errors = errors / (np.abs(expected) + max(_typical_size(expected), floor))
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(same, 0.0, np.where(np.isnan(errors), np.inf, errors))


def _typical_size(values: Array) -> float:
    """What a value near zero is measured against: it may be a difference of ordinary ones.

    The median alone is too small for probabilities, most of which are nearly 0. The mean alone
    would let a detector's boxes, in pixels, hide the errors of the scores beside them.
    """
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return max(float(np.median(sizes)), min(float(sizes.mean()), 1.0)) if sizes.size else 1.0


@np.errstate(all="ignore")
def _rms_and_cosine(actual: Array, expected: Array) -> tuple[float | None, float | None]:
    """Both are of the values that are finite on both sides."""
    is_finite = np.isfinite(actual) & np.isfinite(expected)
    actual, expected = (np.asarray(x[is_finite], "float64") for x in (actual, expected))
    ours, theirs = np.linalg.norm(actual), np.linalg.norm(expected)
    rms, cosine = np.linalg.norm(actual - expected) / theirs, actual @ expected / (ours * theirs)
    return None if np.isnan(rms) else float(rms), None if np.isnan(cosine) else float(cosine)


def _poolings(shape: tuple[int, ...]) -> list[_Pooling]:
    """Returns that of single values, those of the slices along each axis, and that of the whole."""
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    slices = (tuple(other for other in axes if other != axis) for axis in axes)
    return list(dict.fromkeys([(), *slices, tuple(axes)]))


@np.errstate(over="ignore")
def _pooled(errors: Array, axes: _Pooling) -> Array:
    return np.sqrt(np.square(errors).mean(axes, keepdims=True)) if axes else errors


def _count(shape: tuple[int, ...], axes: _Pooling) -> int:
    return math.prod(shape[axis] for axis in axes)


def _limits(shape: tuple[int, ...], axes: _Pooling, tolerance: float, level: Array) -> Array:
    """Rounding reaches the tolerance in few values, so the more are pooled, the less they get."""
    share = _POOLED_SHARE + (1 - _POOLED_SHARE) / math.sqrt(_count(shape, axes))
    return np.asarray(np.maximum(tolerance * share, NOISE_MARGIN * level))


def _wrong_values(errors: Array, limit: float, actual: Array, expected: Array) -> str | None:
    if not (count := np.count_nonzero(errors > limit)):
        return None
    worst = _position_of_largest(errors)
    return (
        f"{count} of {errors.size} values differ; {format_shape(worst)} is {actual[worst]!s} "
        f"and should be {expected[worst]!s}"
    )


def _wrong_slice(errors: Array, tolerance: float, noise: Noise) -> str | None:
    """Describes the slice that is furthest over its limit, if one is."""
    excess, problem = 1.0, None
    for axes in _poolings(errors.shape)[1:] if errors.size else ():
        pooled = _pooled(errors, axes)
        level = noise.level(axes)
        if noise.channel_axis is not None and noise.channel_axis % errors.ndim not in axes:
            level = _as_in_other_channels(level, pooled) if pooled.size > 1 else level
        limits = np.broadcast_to(_limits(errors.shape, axes, tolerance, level), pooled.shape)
        worst = _position_of_largest(pooled / limits)
        if pooled[worst] > excess * limits[worst]:
            excess = pooled[worst] / limits[worst]
            index = tuple(":" if axis in axes else at for axis, at in enumerate(worst))
            problem = (
                f"the errors in {format_shape(index)} average {pooled[worst]:.1e}, and rounding "
                f"explains {limits[worst]:.1e}"
            )
    return problem


def _as_in_other_channels(level: Array, pooled: Array) -> Array:
    """Quantizing gives much noise or none. A library that shows none gets none in one channel."""
    shown, usual = _CHANNEL_SPREAD * float(np.median(pooled)), float(np.median(level))
    return level * (shown / usual) if shown < usual else level


def _position_of_largest(values: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(values.argmax(), values.shape)))
