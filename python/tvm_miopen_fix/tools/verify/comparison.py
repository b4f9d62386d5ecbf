"""How far a library's outputs are from the reference, and how far they may be."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...library.signature import format_shape
from ...support.arrays import Array

# By the coarsest type that a model computes in, whatever the type of its outputs.
TOLERANCES = {"bfloat16": 2e-1, "float16": 4e-2, "float32": 1e-3, "float64": 1e-7}
_LEAST_FLOAT16 = float(np.finfo("float16").smallest_normal)


@dataclass(frozen=True)
class Comparison:
    name: str
    dtype: str
    shape: tuple[int, ...]
    error: float | None  # The largest relative one. None where there is nothing to measure.
    problem: str | None  # None: the output matches.


def compare_all(
    actual: Mapping[str, Array], expected: Mapping[str, Array], tolerance: float
) -> list[Comparison]:
    return [compare(name, actual[name], expected[name], tolerance) for name in expected]


def compare(name: str, actual: Array, expected: Array, tolerance: float) -> Comparison:
    """Reals must agree within `tolerance`; all else, NaN and infinity too, must be the same."""

    def verdict(error: float | None, problem: str | None) -> Comparison:
        return Comparison(name, actual.dtype.name, actual.shape, error, problem)

    if actual.shape != expected.shape:
        return verdict(None, f"the shape should be {format_shape(expected.shape)}")
    # The reference computes bfloat16 as float32.
    if actual.dtype.name.replace("bfloat16", "float32") != expected.dtype.name:
        return verdict(None, f"the type should be {expected.dtype.name}")
    if expected.dtype.kind != "f":
        return verdict(None, _describe((actual != expected).astype("uint8"), 0, actual, expected))
    errors = _relative_errors(actual.astype("float64"), expected)
    return verdict(float(errors.max(initial=0)), _describe(errors, tolerance, actual, expected))


@np.errstate(all="ignore")
def _relative_errors(actual: Array, expected: Array) -> Array:
    floor = _LEAST_FLOAT16 if expected.dtype == "float16" else 0.0
    expected = expected.astype("float64")
    errors = np.abs(actual - expected) / (np.abs(expected) + max(_typical_size(expected), floor))
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(same, 0.0, np.where(np.isnan(errors), np.inf, errors))


def _typical_size(values: Array) -> float:
    """What a value near zero is measured against: it may be a difference of ordinary ones.

    The median alone is too small for probabilities, most of which are nearly 0. The mean alone
    would let a detector's boxes, in pixels, hide the errors of the scores beside them.
    """
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return max(float(np.median(sizes)), min(float(sizes.mean()), 1.0)) if sizes.size else 1.0


def _describe(errors: Array, tolerance: float, actual: Array, expected: Array) -> str | None:
    if not (count := np.count_nonzero(errors > tolerance)):
        return None
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return (
        f"{count} of {errors.size} values differ; {format_shape(worst)} is {actual[worst]!s} "
        f"and should be {expected[worst]!s}"
    )
