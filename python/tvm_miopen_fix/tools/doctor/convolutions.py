"""The convolutions of the self-test, and their right results by NumPy."""

from dataclasses import dataclass

import numpy as np

from ...offload.convolution import Axis, Convolution
from ...support.arrays import Array


@dataclass(frozen=True)
class Variant:
    """Shapes are channels-first, and every spatial axis is treated alike."""

    name: str
    data: tuple[int, ...] = (2, 8, 9, 10)
    weights: tuple[int, ...] = (8, 8, 3, 3)
    stride: int = 1
    padding: int = 1
    dilation: int = 1
    output_padding: int = 0
    groups: int = 1
    transposed: bool = False
    channels_last: bool = False
    dtype: str = "float32"

    def convolution(self) -> Convolution:
        axis = Axis(self.stride, self.padding, self.padding, self.dilation, self.output_padding)
        return Convolution(
            axes=(axis,) * (len(self.data) - 2),
            data_dtype=self.dtype,
            weight_dtype=self.dtype,
            out_dtype="int32" if self.dtype == "int8" else self.dtype,
            groups=self.groups,
            transposed=self.transposed,
            channels_last=self.channels_last,
        )

    def reference(self, data: Array, weights: Array) -> Array:
        pairs = zip(np.split(data, self.groups, 1), np.split(weights, self.groups), strict=True)
        one_group = self._transposed if self.transposed else self._plain
        return np.concatenate([one_group(x, w) for x, w in pairs], axis=1)

    def _plain(self, x: Array, w: Array) -> Array:
        padded = np.pad(x, [(0, 0)] * 2 + [(self.padding,) * 2] * (x.ndim - 2))
        spans = np.subtract(padded.shape[2:], self._extents(w))
        sizes = tuple(spans // self.stride + 1)
        y = np.zeros((len(x), len(w), *sizes))
        for tap in np.ndindex(w.shape[2:]):
            y += np.einsum("nc...,kc->nk...", padded[self._touched(tap, sizes)], w[(..., *tap)])
        return y

    def _transposed(self, x: Array, w: Array) -> Array:
        sizes = np.subtract(x.shape[2:], 1) * self.stride + self._extents(w) + self.output_padding
        y = np.zeros((len(x), w.shape[1], *sizes))
        for tap in np.ndindex(w.shape[2:]):
            y[self._touched(tap, x.shape[2:])] += np.einsum("nc...,ck->nk...", x, w[(..., *tap)])
        kept = [slice(self.padding, size - self.padding) for size in sizes]
        return y[(slice(None), slice(None), *kept)]

    def _extents(self, w: Array) -> Array:
        return np.asarray([(size - 1) * self.dilation + 1 for size in w.shape[2:]])

    def _touched(self, tap: tuple[int, ...], steps: tuple[int, ...]) -> tuple[slice, ...]:
        """The places that one weight meets as the kernel moves."""
        starts = [index * self.dilation for index in tap]
        spatial = [
            slice(start, start + (count - 1) * self.stride + 1, self.stride)
            for start, count in zip(starts, steps, strict=True)
        ]
        return (slice(None), slice(None), *spatial)


VARIANTS = (
    Variant("3x3"),
    Variant("1x1", weights=(16, 8, 1, 1), padding=0),
    Variant("7x7, stride 2", data=(1, 3, 16, 16), weights=(8, 3, 7, 7), stride=2, padding=3),
    Variant("dilated", dilation=2),
    Variant("grouped", weights=(8, 4, 3, 3), groups=2),
    Variant("depthwise", weights=(16, 1, 3, 3), groups=8),
    Variant("1-D", data=(2, 8, 17), weights=(8, 8, 5)),
    Variant("3-D", data=(1, 4, 5, 6, 7), weights=(8, 4, 3, 3, 3)),
    Variant(
        "transposed", weights=(8, 4, 3, 3), stride=2, output_padding=1, groups=2, transposed=True
    ),
    Variant("channels-last", channels_last=True),
    Variant("float16", dtype="float16"),
    # Some releases' Winograd solver is wrong for this on gfx12.
    Variant("grouped float16", (1, 32, 6, 6), (32, 16, 3, 3), groups=2, dtype="float16"),
    Variant("bfloat16", dtype="bfloat16"),
    Variant("int8", dtype="int8"),
)
