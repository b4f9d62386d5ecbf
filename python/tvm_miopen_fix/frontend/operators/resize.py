"""Resize on any axes, with fixed or symbolic sizes."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from tvm import te

from ...tvm_compat.tir import product
from ...tvm_compat.types import PrimExpr, Size
from .arithmetic import rounded
from .operation import Operation, Results
from .registry import converts
from .resize_axes import CROP, TRANSFORMS, Axis, resized_axes
from .scalars import (
    Index,
    clamped,
    cubic_weight,
    is_float,
    is_inside,
    linear_weight,
    or_zero,
    real,
    real_type,
    taps,
    whole,
)
from .tensor import Tensor

_ROUNDINGS: dict[str, Callable[[PrimExpr], PrimExpr]] = {
    "round_prefer_floor": lambda x: te.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: te.floor(x + 0.5),
    "floor": te.floor,
    "ceil": te.ceil,
}
_CENTRED = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")


@converts("Resize")
def _resize(op: Operation) -> Results:
    x = op.input(0)
    transform = op.choice("coordinate_transformation_mode", "half_pixel", TRANSFORMS)
    mode = op.choice("mode", "nearest", ("nearest", "linear", "cubic"))
    axes = resized_axes(op, transform)
    if not axes:
        return x
    if mode == "nearest":
        result = _nearest(op, x, axes, transform)
    else:
        result = _Interpolation(op, mode, transform).resize(x, axes)
    return _extrapolated(op, result, axes) if transform == CROP else result


def _shape(x: Tensor, axes: Sequence[Axis]) -> list[Size]:
    new = {axis.number: axis.new for axis in axes}
    return [new.get(number, size) for number, size in enumerate(x.shape)]


def _nearest(op: Operation, x: Tensor, axes: Sequence[Axis], transform: str) -> Tensor:
    rounding = op.choice("nearest_mode", "round_prefer_floor", _ROUNDINGS)
    repeats = (transform, rounding) == ("asymmetric", "floor") or (
        transform in _CENTRED and rounding.startswith("round")
    )

    def element(index: Index, data: te.Tensor, fields: list[list[object]]) -> PrimExpr:
        place = list(index)
        for axis in map(Axis._make, fields):
            at = index[axis.number]
            if repeats and isinstance(axis.scale, float) and axis.scale.is_integer():
                place[axis.number] = at // int(axis.scale)  # This allows loads of vectors.
            else:
                source = _ROUNDINGS[rounding](axis.source(transform, at))
                if op.attribute("ceil_where_shrinking", 0):  # Stated for opset 10.
                    above = te.ceil(axis.source(transform, at))
                    source = te.if_then_else(real(1) > axis.factor(), above, source)
                place[axis.number] = clamped(whole(source), axis.old)
        return data(*place)

    return op.compute(_shape(x, axes), element, x, axes)


class _Interpolation:
    """Each output is a weighted sum of the inputs around its source."""

    def __init__(self, op: Operation, mode: str, transform: str) -> None:
        self._op, self._transform = op, transform
        self._antialias = op.attribute("antialias", 0)
        self._inside_only = op.attribute("exclude_outside", 0)
        self._is_linear = mode == "linear"
        cubic = functools.partial(cubic_weight, a=op.number("cubic_coeff_a", -0.75))
        self._filter: Callable[[PrimExpr], PrimExpr] = linear_weight if self._is_linear else cubic

    def resize(self, x: Tensor, axes: Sequence[Axis]) -> Tensor:
        plain = self._is_linear and not any(map(self._widens, axes))
        if plain and self._tvm_is_right(x, axes):
            options = {"method": "linear", "coordinate_transformation_mode": self._transform}
            return self._op.apply("image.resize2d", [x], size=_shape(x, axes)[2:], **options)
        result = x.astype(real_type(x.dtype))
        if plain:
            result = self._weighted_sum(result, axes, normalised=False)
        for axis in () if plain else axes:
            normalised = bool(self._inside_only or self._widens(axis))
            result = self._weighted_sum(result, [axis], normalised)
        if not is_float(x.dtype):
            limits = np.iinfo(x.dtype)
            result = (result if plain else rounded(result)).clip(limits.min, limits.max)
        return result.astype(x.dtype)

    def _tvm_is_right(self, x: Tensor, axes: Sequence[Axis]) -> bool:
        if x.rank != 4 or x.dtype not in ("float16", "float32"):
            return False
        if not all(axis.number >= 2 and axis.scale_is_ratio_of_sizes for axis in axes):
            return False
        if self._transform == "align_corners":  # TVM divides by zero for a size of 1.
            return all(isinstance(size, int) and size > 1 for size in _shape(x, axes)[2:])
        return self._transform in ("half_pixel", "pytorch_half_pixel", "asymmetric")

    def _widens(self, axis: Axis) -> bool:
        """Antialiasing widens the filter on the axes that shrink."""
        return bool(self._antialias) and not (isinstance(axis.scale, float) and axis.scale >= 1)

    def _reach(self, axis: Axis) -> Size:
        """How many inputs on each side of the source can have a weight."""
        radius = 1 if self._is_linear else 2
        if not self._widens(axis):
            return radius
        # Rounding to the nearest size, as for an aspect ratio, can add half a pixel.
        return 2 * radius * axis.old // self._op.larger(2 * axis.new - 1, 1) + 1

    def _tap(
        self, axis: Axis, reach: Size, at: PrimExpr, step: PrimExpr, normalised: bool
    ) -> tuple[PrimExpr, PrimExpr]:
        """One input's place and weight."""
        source = axis.source(self._transform, at)
        offset = step - (reach - 1)
        place = whole(te.floor(source)) + offset
        distance = real(offset) - (source - te.floor(source))
        if self._widens(axis):
            distance = distance * te.min(real(1), axis.factor())
        weight = self._filter(distance)
        if normalised and self._inside_only:
            weight = or_zero(is_inside([place], [axis.old]), weight, "float32")
        return clamped(place, axis.old), weight

    def _weighted_sum(self, x: Tensor, axes: Sequence[Axis], normalised: bool) -> Tensor:
        reaches = [self._reach(axis) for axis in axes]

        def element(
            index: Index, data: te.Tensor, fields: list[list[object]], reaches: list[Size]
        ) -> PrimExpr:
            place, weights, steps = list(index), [], taps(2 * reach for reach in reaches)
            for axis, reach, step in zip(map(Axis._make, fields), reaches, steps, strict=True):
                place[axis.number], weight = self._tap(
                    axis, reach, index[axis.number], step, normalised
                )
                weights.append(weight)
            return te.sum(data(*place) * product(weights).astype(x.dtype), steps)

        def total_weight(index: Index, fields: list[list[object]], reach: Size) -> PrimExpr:
            (step,) = taps([2 * reach])
            return te.sum(self._tap(Axis._make(fields), reach, index[0], step, True)[1], step)

        sums = self._op.compute(_shape(x, axes), element, x, axes, reaches)
        if not normalised:
            return sums
        totals = self._op.compute([axes[0].new], total_weight, axes[0], reaches[0])
        return sums / totals.astype(x.dtype).along(axes[0].number, x.rank)


def _extrapolated(op: Operation, x: Tensor, axes: Sequence[Axis]) -> Tensor:
    outside = te.const(op.number("extrapolation_value", 0.0), "float32").astype(x.dtype)

    def element(index: Index, data: te.Tensor, fields: list[list[object]]) -> PrimExpr:
        bounds = []
        for axis in map(Axis._make, fields):
            source = axis.source(CROP, index[axis.number])
            bounds += [source >= 0.0, source <= real(axis.old - 1)]
        return te.if_then_else(te.all(*bounds), data(*index), outside)

    return op.compute(x.shape, element, x, axes)
