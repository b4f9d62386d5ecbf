"""Chooses the tilings that fused attention gets kernels for."""

import itertools

from ..tiled.choice import MatrixGpu
from ..tiled.space import MOST_REGISTERS, MOST_SHARED_BYTES
from .products import SizedAttention
from .tilings import FusedLayout, FusedTiling

_WAVE_QUERIES, _KEYS, _WAVES = (16, 32), (16, 32, 64), (1, 2, 4, 8)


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
    return sorted(fitting(sized, gpu), key=lambda x: (-x.tiling.keys, abs(x.tiling.waves - 4)))[:2]


def by_size(sized: SizedAttention, gpu: MatrixGpu) -> tuple[list[FusedLayout], list[int]]:
    return candidates(sized, gpu)[:1], []
