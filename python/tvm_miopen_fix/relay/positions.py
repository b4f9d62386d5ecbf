"""Finds the position of a maximum or a minimum with two plain reductions.

TVM's `argmax` passes over NaN, gives -1 for a row of -inf, and prints its internals as it compiles.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from tvm import relay

from ..tvm_compat.types import Expr, TvmObject
from .hooks import Types, hook_rewrite, static_shape


def install() -> None:
    for extremum in ("max", "min"):
        hook_rewrite(f"arg{extremum}", partial(_rewrite, extremum))


def position_of(
    extremum: str, x: Expr, sizes: Sequence[int], axes: Sequence[int], *, keep: bool, last: bool
) -> Expr:
    """Returns where the first or `last` "max" or "min" is. NaN wins, as in NumPy.

    `sizes` are those of `x` on the `axes`, and 1 on the others.
    """
    peak = getattr(relay, extremum)(x, axes, keepdims=True)
    is_peak = relay.logical_or(relay.equal(x, peak), relay.not_equal(x, x))
    count = math.prod(sizes)
    places = relay.const(np.arange(count, dtype="int32").reshape(sizes))
    candidates = relay.where(is_peak, places, relay.const(0 if last else count - 1, "int32"))
    found: Expr = (relay.max if last else relay.min)(candidates, axes, keepdims=keep)
    return found


def _rewrite(extremum: str, attrs: TvmObject, inputs: Sequence[Expr], types: Types) -> Expr | None:
    shape = static_shape(types[0])
    axes = list(range(len(shape)))
    if attrs.axis is not None:
        named = {int(axis) % len(shape) for axis in attrs.axis}
        axes = [axis for axis in axes if (axis in named) != bool(attrs.exclude)]
    sizes = [(size or 0) if axis in axes else 1 for axis, size in enumerate(shape)]
    if not axes or 0 in sizes:
        return None
    keep, last = bool(attrs.keepdims), bool(attrs.select_last_index)
    return position_of(extremum, inputs[0], sizes, axes, keep=keep, last=last)
