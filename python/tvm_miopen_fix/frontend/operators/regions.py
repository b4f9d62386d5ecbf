"""Pools over the boxes of a detector."""

from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr
from .indices import checked_indices, checked_range
from .operation import Operation, Ragged, Results
from .registry import converts
from .scalars import (
    Index,
    clamped,
    from_either_end,
    linear_weight,
    or_zero,
    quotient,
    real,
    real_type,
    whole,
)

_MOST_SAMPLES = 4096.0  # In a bin, on each axis. A box that is infinite must not hang the GPU.


@converts("RoiAlign")
def _roi_align(op: Operation) -> Results:
    image, boxes = op.input(0), op.input(1)
    boxes = op.with_shape(boxes, [boxes.shape[0], 4]).astype("float32")
    owners = op.with_shape(checked_indices(op, image, op.input(2), [0]), boxes.shape[:1])
    bins = (op.attribute("output_height", 1), op.attribute("output_width", 1))
    scale, ratio = op.number("spatial_scale", 1.0), op.attribute("sampling_ratio", 0)
    averages = op.choice("mode", "avg", ("avg", "max")) == "avg"
    modes = ("output_half_pixel", "half_pixel")
    centred = op.choice("coordinate_transformation_mode", modes[op.opset >= 16], modes) == modes[1]
    dtype = real_type(image.dtype)

    def bin_on(axis: int, index: Index, corners: te.Tensor) -> tuple[PrimExpr, PrimExpr, PrimExpr]:
        """Its start, its length and its number of samples."""
        start, end = (corners(index[0], k - axis) * scale - 0.5 * centred for k in (1, 3))
        length = quotient(end - start if centred else te.max(end - start, 1.0), bins[axis])
        samples = real(ratio) if ratio > 0 else te.min(te.max(te.ceil(length), 0.0), _MOST_SAMPLES)
        return start + real(index[2 + axis]) * length, length, samples

    def pooled(index: Index, x: te.Tensor, corners: te.Tensor, images: te.Tensor) -> Ragged:
        spans = [bin_on(axis, index, corners) for axis in (0, 1)]

        def term(*steps: PrimExpr) -> PrimExpr:
            """Each sample takes two steps on each axis, for the pixels on its two sides."""
            place, weight, bounds = [], real(1), []
            for (start, length, samples), step, size in zip(spans, steps, x.shape[2:], strict=True):
                source = start + (real(step // 2) + 0.5) * length / samples
                bounds += [samples > 0.0, source >= -1.0, source <= real(size)]
                source = te.min(te.max(source, 0.0), real(size - 1))
                place.append(clamped(whole(te.floor(source)) + step % 2, size))
                weight *= linear_weight(real(step % 2) - (source - te.floor(source)))
            if averages:
                weight /= spans[0][2] * spans[1][2]
            value = x(from_either_end(images(index[0]), x.shape[0]), index[1], *place).astype(dtype)
            return or_zero(te.all(*bounds), value * weight.astype(dtype), dtype)

        # A bin without samples has one that is outside, and so gives 0.
        return Ragged([te.max(whole(samples), int64(1)) * 2 for _, _, samples in spans], term)

    shape = [boxes.shape[0], image.shape[1], *bins]
    result = op.compute_ragged(
        shape, dtype, "sum" if averages else "max", pooled, image, boxes, owners
    )
    return result.astype(image.dtype)


@converts("MaxRoiPool")
def _max_roi_pool(op: Operation) -> Results:
    image, boxes = op.input(0), op.input(1)
    boxes = op.with_shape(boxes, [boxes.shape[0], 5]).astype("float32")
    owners = checked_range(op, op.input(1).narrow(1, 0, 1), image.shape[0] - 1, "batch indices")
    bins, scale = op.attribute("pooled_shape"), op.number("spatial_scale", 1.0)
    dtype = real_type(image.dtype)

    def nearest(corner: PrimExpr) -> PrimExpr:
        away = te.floor(te.abs(corner * scale) + 0.5)
        return te.if_then_else(corner < 0.0, -away, away)

    def pooled(index: Index, x: te.Tensor, corners: te.Tensor, images: te.Tensor) -> Ragged:
        starts, extents = [], []
        for axis in (0, 1):
            first, last = (nearest(corners(index[0], k - axis)) for k in (2, 4))
            length = quotient(te.max(last - first + 1.0, 1.0), bins[axis])
            at, limit = real(index[2 + axis]), x.shape[2 + axis] + 1
            start = clamped(whole(first + te.floor(at * length)), limit)
            end = clamped(whole(first + te.ceil((at + 1.0) * length)), limit)
            starts.append(start)
            extents.append(end - start)

        def term(row: PrimExpr, column: PrimExpr) -> PrimExpr:
            """An empty bin takes one step, which gives 0."""
            value = x(images(index[0], 0), index[1], starts[0] + row, starts[1] + column)
            return or_zero(te.all(*(n > 0 for n in extents)), value.astype(dtype), dtype)

        return Ragged([te.max(n, int64(1)) for n in extents], term)

    shape = [boxes.shape[0], image.shape[1], *bins]
    peaks = op.compute_ragged(shape, dtype, "max", pooled, image, boxes, owners)
    return peaks.astype(image.dtype)
