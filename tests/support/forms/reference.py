"""Operators in plain NumPy, from their definitions. Data is (batch, channels, *spatial)."""

import numpy as np


def convolve(x, w, axes, groups):
    """`w` is (outputs, channels / groups, *kernel); `axes` are `convolution.Axis` values."""
    x = _pad(x, [(axis.pad_before, axis.pad_after) for axis in axes])
    sizes = [
        (size - (width - 1) * axis.dilation - 1) // axis.stride + 1
        for size, width, axis in zip(x.shape[2:], w.shape[2:], axes, strict=True)
    ]
    y = np.zeros((len(x), len(w), *sizes))
    for x_part, w_part, y_part in _by_group(x, w, y, groups):
        for tap in np.ndindex(w.shape[2:]):
            window = x_part[_reach(tap, sizes, axes)]
            y_part += np.einsum("nc...,kc->nk...", window, w_part[(..., *tap)])
    return y


def convolve_transposed(x, w, axes, groups):
    """`w` is (channels, outputs / groups, *kernel)."""
    sizes = [
        (size - 1) * axis.stride + (width - 1) * axis.dilation + 1
        for size, width, axis in zip(x.shape[2:], w.shape[2:], axes, strict=True)
    ]
    y = np.zeros((len(x), w.shape[1] * groups, *sizes))
    for x_part, w_part, y_part in _by_group(x, w, y, groups):
        for tap in np.ndindex(w.shape[2:]):
            spread = np.einsum("nc...,ck->nk...", x_part, w_part[(..., *tap)])
            y_part[_reach(tap, x.shape[2:], axes)] += spread
    return _pad(y, [(-axis.pad_before, axis.output_padding - axis.pad_after) for axis in axes])


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _by_group(x, w, y, groups):
    return zip(np.split(x, groups, 1), np.split(w, groups), np.split(y, groups, 1), strict=True)


def _reach(tap, counts, axes):
    """The positions that one element of the kernel meets."""
    starts = [offset * axis.dilation for offset, axis in zip(tap, axes, strict=True)]
    return ..., *(
        slice(start, start + count * axis.stride, axis.stride)
        for start, count, axis in zip(starts, counts, axes, strict=True)
    )


def _pad(x, margins):
    """A negative margin crops."""
    x = np.pad(x, [(0, 0), (0, 0), *np.maximum(margins, 0)])
    kept = [slice(max(0, -before), min(0, after) or None) for before, after in margins]
    return x[(..., *kept)]
