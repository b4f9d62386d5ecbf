"""Chooses the tilings that fused attention gets kernels for.

The rules follow times on an NVIDIA GPU standing in; docs/dev/attention.md says how.
"""

import itertools

from ..tiled.choice import MatrixGpu
from ..tiled.space import MOST_REGISTERS, MOST_SHARED_BYTES
from .products import SizedAttention
from .tilings import FusedLayout, FusedTiling

_WAVE_QUERIES, _KEYS, _WAVES = (16, 32), (16, 32, 64, 128), (1, 2, 4)
_BLOCKS_PER_UNIT = 2  # From so many large blocks on, they keep a GPU busy.
# So that two blocks hide each other's waits on an Instinct. Radeons pair their compute units.
_HALF_A_UNIT = 32 * 1024
_USUAL_BATCH, _USUAL_SYMBOL = 1, 256


def fitting(sized: SizedAttention, gpu: MatrixGpu) -> list[FusedLayout]:
    """Returns the tilings that fit a compute unit. Wide heads have none."""
    layouts = (
        FusedLayout(
            FusedTiling(queries * waves, keys, waves), gpu.instruction, sized.depth, sized.width
        )
        for queries, keys, waves in itertools.product(_WAVE_QUERIES, _KEYS, _WAVES)
        if waves * gpu.instruction.lanes <= gpu.threads
    )
    return [
        layout
        for layout in layouts
        if layout.shared_bytes <= MOST_SHARED_BYTES and layout.registers <= MOST_REGISTERS
    ]


def candidates(sized: SizedAttention, gpu: MatrixGpu) -> list[FusedLayout]:
    """Returns the tilings for a contest, the most promising first."""
    layouts, limits = _few_and_many(sized, gpu)
    rows = sized.sizes.estimate(sized.heads * sized.queries, _USUAL_BATCH, _USUAL_SYMBOL)
    return layouts[::-1] if limits and rows >= limits[0] else layouts


def by_size(sized: SizedAttention, gpu: MatrixGpu) -> tuple[list[FusedLayout], list[int]]:
    """Returns the tilings to use with no contest, and the queries of all heads between them."""
    if (sized.heads * sized.queries).constant is None:
        return _few_and_many(sized, gpu)
    return candidates(sized, gpu)[:1], []


def _few_and_many(sized: SizedAttention, gpu: MatrixGpu) -> tuple[list[FusedLayout], list[int]]:
    """Few queries want many blocks with few steps. Many want blocks that share each key widely."""

    def is_useful(length: int, size: int) -> bool:
        return length < 2 * size or length <= _WAVE_QUERIES[-1]

    layouts = [
        layout
        for layout in fitting(sized, gpu)
        if is_useful(layout.tiling.keys, sized.keys.high)
        and is_useful(layout.tiling.queries, sized.queries.high)
    ]
    if gpu.instruction.lanes == 64:
        layouts = [each for each in layouts if each.shared_bytes <= _HALF_A_UNIT] or layouts
    if not layouts:
        return [], []
    waves = 2 if gpu.instruction.is_per_lane else 4

    def suits_few(layout: FusedLayout) -> tuple[int, ...]:
        tiling = layout.tiling
        return -tiling.queries // tiling.waves, min(tiling.waves, waves), tiling.keys, -tiling.waves

    def suits_many(layout: FusedLayout) -> tuple[int, ...]:
        tiling = layout.tiling
        return min(tiling.keys, 32), tiling.queries, tiling.waves, tiling.keys

    few, many = max(layouts, key=suits_few), max(layouts, key=suits_many)
    if few == many:
        return [few], []
    return [few, many], [_BLOCKS_PER_UNIT * gpu.compute_units * many.tiling.queries]
