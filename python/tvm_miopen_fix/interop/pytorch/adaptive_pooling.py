"""Adaptive pooling for any size, one axis after the other.

PyTorch's own decomposition fixes the sizes of the input, and has none for most maxima.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .correction import Correction
from .sizes import known_equal

_aten = torch.ops.aten


def average(x: Tensor, sizes: Sequence[int]) -> Tensor:
    """Does what `adaptive_avg_pool2d` and `adaptive_avg_pool3d` do."""
    dtype, x = x.dtype, x.to(torch.promote_types(x.dtype, torch.float32))
    for axis, size in enumerate(sizes, x.dim() - len(sizes)):
        if statically_known_true(size == 1):
            x = x.mean(axis, keepdim=True)
        elif not statically_known_true(size == x.shape[axis]):
            places, ends = _windows(x, axis, size)
            inside = _along(places < ends, x, axis)
            total = _gather(x, axis, places, ends).where(inside, 0).sum(axis + 1)
            x = total / _along(ends[:, 0] - places[:, 0], x, axis)
    return x.to(dtype)


def maximum(x: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Does what `adaptive_max_pool2d` and `adaptive_max_pool3d` do, which also give indices."""
    first = x.dim() - len(sizes)
    plane = x.shape[first:]
    indices = torch.arange(math.prod(plane), device=x.device).view(plane).expand_as(x)
    for axis, size in reversed(list(enumerate(sizes, first))):  # Of equal ones, the first wins.
        windows = _windows(x, axis, size)
        x, chosen = _gather(x, axis, *windows).max(axis + 1)
        indices = _gather(indices, axis, *windows).gather(axis + 1, chosen.unsqueeze(axis + 1))
        indices = indices.squeeze(axis + 1)
    return x, indices


def _windows(x: Tensor, axis: int, count: int) -> tuple[Tensor, Tensor]:
    """Returns a row of places for each window, which may go on too far, and where each ends."""
    length, numbers = x.shape[axis], torch.arange(count, device=x.device)[:, None]
    starts, ends = numbers * length // count, ((numbers + 1) * length + count - 1) // count
    return starts + torch.arange(length // count + 2, device=x.device), ends


def _gather(x: Tensor, axis: int, places: Tensor, ends: Tensor) -> Tensor:
    """Puts two axes in the place of one. A window repeats its last element beyond its end."""
    return x[(*[slice(None)] * axis, places.minimum(ends - 1))]


def _along(values: Tensor, x: Tensor, axis: int) -> Tensor:
    return values[(..., *[None] * (x.dim() - axis - 1))]


def _has_windows(_x: Tensor, sizes: Sequence[int]) -> bool:
    return not known_equal(sizes, [1] * len(sizes))


def _has_symbolic_windows(x: Tensor, sizes: Sequence[int]) -> bool:
    lengths = (*x.shape[-len(sizes) :], *sizes)
    return _has_windows(x, sizes) and not all(isinstance(length, int) for length in lengths)


CORRECTIONS: dict[object, Correction] = {
    **dict.fromkeys(
        (
            *(_aten.adaptive_avg_pool1d.default, _aten.adaptive_avg_pool2d.default),
            *(_aten.adaptive_avg_pool3d.default, _aten._adaptive_avg_pool2d.default),
            _aten._adaptive_avg_pool3d.default,
        ),
        Correction(_has_symbolic_windows, average),
    ),
    **dict.fromkeys(
        (
            *(_aten.adaptive_max_pool1d.default, _aten.adaptive_max_pool2d.default),
            _aten.adaptive_max_pool3d.default,
        ),
        Correction(_has_windows, maximum),
    ),
}
