"""Operators that read an image between its pixels, at coordinates that the network computes."""

import math

from tvm import te

from ...tvm_compat.tir import product, unflattened
from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation, Results
from .registry import converts
from .scalars import (
    Index,
    clamped,
    cubic_weight,
    fixed_sizes,
    is_inside,
    linear_weight,
    or_zero,
    real,
    real_type,
    reflected,
    taps,
    whole,
)
from .windows import window_of

_MODES = ("linear", "bilinear", "nearest", "cubic", "bicubic")


@converts("GridSample")
def _grid_sample(op: Operation) -> Results:
    image, grid = op.inputs
    rank, corners = image.rank - 2, bool(op.attribute("align_corners", 0))
    grid = op.with_shape(grid, [image.shape[0], *grid.shape[1:-1], rank])
    mode = op.choice("mode", "linear", _MODES).removeprefix("bi")
    padding = op.choice("padding_mode", "zeros", ("zeros", "border", "reflection"))
    dtype = image.dtype if mode == "nearest" else real_type(image.dtype)

    def sources(index: Index, x: te.Tensor, points: te.Tensor) -> list[PrimExpr]:
        unit = (
            points(index[0], *index[2:], k).astype("float32") + 1.0 for k in reversed(range(rank))
        )
        return [
            u * 0.5 * real(size - 1) if corners else (u * real(size) - 1.0) * 0.5
            for u, size in zip(unit, x.shape[2:], strict=True)
        ]

    def pixel(index: Index, x: te.Tensor, place: Index) -> PrimExpr:
        sizes = x.shape[2:]
        if padding == "reflection":
            place = [reflected(at, size, corners) for at, size in zip(place, sizes, strict=True)]
        value = x(*index[:2], *map(clamped, place, sizes)).astype(dtype)
        return or_zero(is_inside(place, sizes), value, dtype) if padding == "zeros" else value

    def nearest(index: Index, x: te.Tensor, points: te.Tensor) -> PrimExpr:
        return pixel(index, x, [whole(te.nearbyint(at)) for at in sources(index, x, points)])

    def interpolated(index: Index, x: te.Tensor, points: te.Tensor) -> PrimExpr:
        reach, weigh = (1, linear_weight) if mode == "linear" else (2, cubic_weight)
        steps, place, weights = taps([2 * reach] * rank), [], []
        for source, step in zip(sources(index, x, points), steps, strict=True):
            offset = step - (reach - 1)
            place.append(whole(te.floor(source)) + offset)
            weights.append(weigh(real(offset) - (source - te.floor(source))))
        return te.sum(pixel(index, x, place) * product(weights).astype(dtype), steps)

    shape = [*image.shape[:2], *grid.shape[1:-1]]
    element = nearest if mode == "nearest" else interpolated
    return op.compute(shape, element, image, grid).astype(image.dtype)


@converts("AffineGrid")
def _affine_grid(op: Operation) -> Results:
    theta, sizes = op.input(0), op.sizes(1)[2:]
    rank, dtype = len(sizes), real_type(theta.dtype)

    def centre(at: PrimExpr, size: Size) -> PrimExpr:
        if op.attribute("align_corners", 0):
            return real(at) * 2.0 / te.max(real(size - 1), 1.0) - 1.0
        return (real(at) * 2.0 + 1.0) / real(size) - 1.0

    def element(index: Index, matrix: te.Tensor, sizes: list[Size]) -> PrimExpr:
        point = [*reversed(list(map(centre, index[1:-1], sizes))), real(1)]
        terms = [
            matrix(index[0], index[-1], k).astype(dtype) * at.astype(dtype)
            for k, at in enumerate(point)
        ]
        return sum(terms[1:], terms[0]).astype(theta.dtype)

    theta = op.with_shape(theta, [theta.shape[0], rank, rank + 1])
    return op.compute([theta.shape[0], *sizes, rank], element, theta, sizes)


@converts("DeformConv")
def _deformable_convolution(op: Operation) -> Results:
    """Samples each window into a column, so that the rest is a matrix product."""
    image, weight = op.input(0), op.input(1)
    if (sizes := fixed_sizes(weight.shape)) is None:
        op.refuse("has weights of a symbolic size. Fix it with --shape.")
    window, rank = window_of(op, sizes[2:]), image.rank - 2
    groups, offset_groups = op.attribute("group", 1), op.attribute("offset_group", 1)
    batch, channels, area = image.shape[0], weight.shape[1] * groups, math.prod(window.kernel)
    pads = op.attribute("pads", [0] * 2 * rank)
    counts, dtype = window.counts(image.shape[2:], pads), real_type(image.dtype)
    image = op.with_shape(image, [batch, channels, *image.shape[2:]])
    offsets = op.with_shape(op.input(2), [batch, offset_groups * area * rank, *counts])
    masks = [
        op.with_shape(m, [batch, offset_groups * area, *counts]) for m in [op.optional(4)] if m
    ]

    def sample(index: Index, x: te.Tensor, shifts: te.Tensor, factors: list[te.Tensor]) -> PrimExpr:
        n, channel, cell, *output = index
        point = channel // (channels // offset_groups) * area + cell
        steps, place = taps([2] * rank), []
        weights = [factor(n, point, *output).astype("float32") for factor in factors]
        for axis, at in enumerate(unflattened(cell, window.kernel)):
            start = output[axis] * window.strides[axis] - pads[axis] + at * window.dilations[axis]
            shift = shifts(n, point * rank + axis, *output).astype("float32")
            place.append(start + whole(te.floor(shift)) + steps[axis])
            weights.append(linear_weight(real(steps[axis]) - (shift - te.floor(shift))))
        value = x(n, channel, *map(clamped, place, x.shape[2:])).astype(dtype)
        return te.sum(
            or_zero(is_inside(place, x.shape[2:]), value * product(weights), dtype), steps
        )

    columns = op.compute([batch, channels, area, *counts], sample, image, offsets, masks)
    depth, filters = weight.shape[1] * area, weight.shape[0]
    columns = columns.astype(image.dtype).reshape([batch, groups, depth, product(counts)])
    result = op.call("MatMul", weight.reshape([1, groups, filters // groups, depth]), columns)
    result = result.reshape([batch, filters, *counts])
    return result + bias.along(1, result.rank) if (bias := op.optional(3)) else result
