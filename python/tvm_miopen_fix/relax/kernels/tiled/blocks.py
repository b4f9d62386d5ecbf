"""Says what one block reads and computes: a tile of the GEMM, or a box of pixels from a patch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .. import indices
from ..evaluation import Point
from ..indices import Index, flatten, index, split
from .gathering import columns_panel, rows_panel
from .gemms import Bounds, Gemm, Images
from .panels import Panel, PanelAxis
from .tilings import Layout, patch_shape

_ONE = index(1)


@dataclass(frozen=True)
class Block:
    rows: Panel
    columns: Panel
    steps: Index
    window: Sequence[int]  # The taps that a step goes through.
    # For a row and a column of the tile: positions, with the bounds within which the output exists.
    position: Callable[[Index, Index], Bounds]
    # For such positions: the output's coordinates, and more bounds.
    output: Callable[[Sequence[Index]], tuple[Point, Bounds]]
    store_axis: int  # The position along which outputs are neighbours,
    store_run: int  # and how many of them, from each multiple on.


def grid_shape(gemm: Gemm, images: Images | None, layout: Layout) -> list[Index]:
    """Returns the numbers of blocks. Neighbours differ in their columns, and share their input."""
    tiling = layout.tiling
    rows = [indices.pieces(gemm.rows, tiling.rows)]
    if images and tiling.box:
        rows = list(map(indices.pieces, [images.count, *images.y_sizes], tiling.box))
    return [gemm.batches, *rows, indices.pieces(gemm.columns, tiling.columns)]


def block_at(gemm: Gemm, images: Images | None, layout: Layout, ids: Point) -> Block:
    """Returns the block at these coordinates in the grid."""
    if images and layout.tiling.box:
        return _box(images, layout, ids)
    tiling, batch = layout.tiling, ids[0]
    top, left = ids[1] * tiling.rows, ids[2] * tiling.columns
    return Block(
        rows_panel(gemm, layout, batch, top),
        columns_panel(gemm, layout, batch, left),
        indices.pieces(gemm.terms, tiling.depth),
        window=(),
        position=lambda row, column: [(top + row, gemm.rows), (left + column, gemm.columns)],
        output=lambda position: gemm.output(batch, *position),
        store_axis=0 if gemm.stores_rows else 1,
        store_run=gemm.store_run.alignment,
    )


def _box(images: Images, layout: Layout, ids: Point) -> Block:
    tiling, last = layout.tiling, images.convolution.channels_last
    group, box, pixels = ids[0], list(map(index, tiling.box)), math.prod(tiling.box)
    corner = [at * size for at, size in zip(ids[1:-1], box, strict=True)]
    left, sizes = ids[-1] * tiling.columns, [images.count, *images.y_sizes]

    def position(row: Index, column: Index) -> Bounds:
        inside = split(row % pixels, box)
        pixel = [(a + b, size) for a, b, size in zip(corner, inside, sizes, strict=True)]
        return [(row, index(pixels)), *pixel, (left + column, images.filters)]

    def output(at: Sequence[Index]) -> tuple[Point, Bounds]:
        return images.ordered(at[1], group * images.filters + at[-1], at[2:-1]), []

    return Block(
        _patch(images, layout, group, corner),
        _filters(images, layout, group, left),
        indices.pieces(images.depth, tiling.depth) * _period(images, layout),
        _step_window(images, layout),
        position,
        output,
        store_axis=len(box) + int(last),
        store_run=images.filters.alignment
        if last
        else math.gcd(tiling.box[-1], sizes[-1].alignment),
    )


def _patch(images: Images, layout: Layout, group: Index, corner: Sequence[Index]) -> Panel:
    """Returns a panel with the next channels of each pixel under a box."""
    tiling, axes, last = layout.tiling, images.convolution.axes, images.convolution.channels_last
    shape, pitch = patch_shape(tiling.box, images.window_axes), layout.pitch(tiling.depth)
    # Pixels a stride apart lie side by side, since neighbouring lanes read those.
    stride = axes[-1].stride
    run = -(-shape[-1] // stride)
    stored = list(map(index, [*shape[:-1], stride, run]))
    pixel_axis, term_axis = (0, 1) if last else (1, 0)

    def slot(pixel: Sequence[Index]) -> Index:
        return flatten([*pixel[:-1], pixel[-1] % stride, pixel[-1] // stride], stored)

    def pixel_of(point: Point) -> Point:
        return split(point[pixel_axis], list(map(index, shape)))

    def place(step: Index, point: Point) -> tuple[Index, Bounds, Bounds]:
        (image, *pixel), channel = pixel_of(point), step * tiling.depth + point[term_axis]
        position = [
            first * axis.stride + at - axis.pad_before
            for first, at, axis in zip(corner[1:], pixel, axes, strict=True)
        ]
        image += corner[0]
        address, bounds = images.x_place(image, group * images.depth + channel, position)
        return address, [*bounds, *_tail(images, layout, channel)], [(image, images.count)]

    def start(row: Index, step: Index, within: Point) -> Index:
        tap = _tap(images, layout, step, within)
        image, *pixel = split(row % math.prod(tiling.box), list(map(index, tiling.box)))
        moved = (at * a.stride + t * a.dilation for at, t, a in zip(pixel, tap, axes, strict=True))
        return slot([image, *moved]) * pitch

    pixels = PanelAxis(math.prod(shape))
    channels = PanelAxis(tiling.depth, layout.vector, images.x_channel_stride)
    return Panel(
        (pixels, channels) if last else (channels, pixels),
        term_axis,
        indices.volume(stored).offset * pitch,
        lambda point: slot(pixel_of(point)) * pitch + point[term_axis],
        place,
        start,
        _period(images, layout),
    )


def _filters(images: Images, layout: Layout, group: Index, left: Index) -> Panel:
    """Returns a panel with the next channels of each filter, for the step's taps."""
    tiling, depth, taps = layout.tiling, layout.tiling.depth, layout.tiling.taps
    window, pitch = list(map(index, _step_window(images, layout))), layout.pitch(taps * depth)
    if images.convolution.channels_last:
        others = PanelAxis(taps), PanelAxis(depth, layout.vector, _ONE)
    else:  # A thread loads all taps of its channels, and sorts them by tap in its registers.
        share = max(layout.per_word, tiling.columns * depth // layout.threads)
        channels = PanelAxis(depth, math.gcd(layout.vector, share), index(taps))
        others = PanelAxis(taps, taps, _ONE), channels

    def place(step: Index, point: Point) -> tuple[Index, Bounds, Bounds]:
        column, channel = left + point[0], step // _period(images, layout) * depth + point[2]
        tap = _tap(images, layout, step, split(point[1], window))
        address = images.w_address(group * images.filters + column, channel, tap)
        return address, _tail(images, layout, channel), [(column, images.filters)]

    return Panel(
        (PanelAxis(tiling.columns), *others),
        2,
        tiling.columns * pitch,
        lambda point: point[0] * pitch + point[1] * depth + point[2],
        place,
        lambda column, _step, tap: column * pitch + flatten(tap, window) * depth,
    )


def _period(images: Images, layout: Layout) -> int:
    """Returns the steps that go through the whole window."""
    return math.prod(images.window) // layout.tiling.taps


def _step_window(images: Images, layout: Layout) -> list[int]:
    """Returns the last axes of the window, which one step goes through."""
    tails = (images.window[axis:] for axis in range(len(images.window) + 1))
    return next(tail for tail in tails if math.prod(tail) == layout.tiling.taps)


def _tap(images: Images, layout: Layout, step: Index, within: Point) -> Point:
    outer = images.window[: len(images.window) - len(within)]
    return *split(step % _period(images, layout), list(map(index, outer))), *within


def _tail(images: Images, layout: Layout, channel: Index) -> Bounds:
    return [] if images.depth.alignment % layout.tiling.depth == 0 else [(channel, images.depth)]
