"""Operators that move the pixels of an image about."""

import math

from tvm import te

from ...tvm_compat.tir import int64
from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation, Results
from .registry import converts
from .scalars import Index, clamped, flattened, is_inside, or_zero, taps
from .windows import window_of


@converts("DepthToSpace")
def _depth_to_space(op: Operation) -> Results:
    x, block = op.input(0), op.attribute("blocksize")
    batch, depth, height, width = x.shape
    channels = depth // block**2
    if op.choice("mode", "DCR", ("DCR", "CRD")) == "DCR":
        tiles = x.reshape([batch, block, block, channels, height, width]).transpose(
            0, 3, 4, 1, 5, 2
        )
    else:
        tiles = x.reshape([batch, channels, block, block, height, width]).transpose(
            0, 1, 4, 2, 5, 3
        )
    return tiles.reshape([batch, channels, height * block, width * block])


@converts("SpaceToDepth")
def _space_to_depth(op: Operation) -> Results:
    x, block = op.input(0), op.attribute("blocksize")
    batch, channels = x.shape[:2]
    height, width = (size // block for size in x.shape[2:])
    x = op.with_shape(x, [batch, channels, height * block, width * block])
    depth_first = op.choice("mode", "DCR", ("DCR", "CRD")) == "DCR"
    order = (0, 3, 5, 1, 2, 4) if depth_first else (0, 1, 3, 5, 2, 4)
    tiles = x.reshape([batch, channels, height, block, width, block]).transpose(*order)
    return tiles.reshape([batch, channels * block**2, height, width])


@converts("CenterCropPad")
def _center_crop_pad(op: Operation) -> Results:
    data = op.input(0)
    shape = list(data.shape)
    for axis, size in zip(op.attribute("axes", range(data.rank)), op.sizes(1), strict=True):
        shape[op.checked_axis(axis, data.rank)] = size

    def element(index: Index, x: te.Tensor, sizes: list[Size]) -> PrimExpr:
        margins = (
            te.truncdiv(int64(old) - new, 2) for old, new in zip(x.shape, sizes, strict=True)
        )
        source = [at + margin for at, margin in zip(index, margins, strict=True)]
        return or_zero(is_inside(source, x.shape), x(*map(clamped, source, x.shape)), data.dtype)

    return op.compute(shape, element, data, shape)


@converts("Col2Im")
def _columns_to_image(op: Operation) -> Results:
    columns, image = op.input(0).widened(), op.sizes(1)
    window = window_of(op, op.required_constant(2, "block_shape").tolist())
    pads = op.attribute("pads", [0] * 2 * len(image))
    counts = window.counts(image, pads)
    area = math.prod(window.kernel)
    columns = op.with_shape(columns, [*columns.shape[:2], math.prod(counts)])

    def element(index: Index, x: te.Tensor, sizes: list[Size]) -> PrimExpr:
        offsets = taps(window.kernel)
        starts = [
            at + pad - offset * dilation
            for at, pad, offset, dilation in zip(
                index[2:], pads, offsets, window.dilations, strict=False
            )
        ]
        block = [start // stride for start, stride in zip(starts, window.strides, strict=True)]
        aligned = ((s % stride).equal(0) for s, stride in zip(starts, window.strides, strict=True))
        row = index[1] * area + flattened(offsets, window.kernel)
        value = x(index[0], row, flattened(list(map(clamped, block, sizes)), sizes))
        return te.sum(
            or_zero(te.all(is_inside(block, sizes), *aligned), value, columns.dtype), offsets
        )

    shape = [columns.shape[0], columns.shape[1] // area, *image]
    return op.compute(shape, element, columns, counts).astype(op.input(0).dtype)
