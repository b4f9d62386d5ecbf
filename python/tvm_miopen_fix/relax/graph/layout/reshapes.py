"""Reshapes of tensors whose axes are stored in another order."""

import itertools
import math
from collections.abc import Sequence

from ....tvm_compat import tir
from ....tvm_compat.ir import is_one
from ....tvm_compat.types import Size
from .views import Order

RESHAPES = ("expand_dims", "flatten", "nn.batch_flatten", "reshape", "squeeze")


def order_after_reshape(
    order: Order, before: Sequence[Size], after: Sequence[Size]
) -> Order | None:
    """The order in which the same memory holds the reshaped tensor.

    None if the reshape merges axes that do not follow each other in memory.
    """
    if (groups := _matching_axes(before, after)) is None:
        return None
    remaining = [axis for axis in order if not is_one(before[axis])]
    result: list[int] = []
    while remaining:
        old, new = next(group for group in groups if remaining[0] in group[0])
        if remaining[: len(old)] != old:
            return None
        del remaining[: len(old)]
        result += new
    for axis, size in enumerate(after):
        if is_one(size):
            result.insert(result.index(axis - 1) + 1 if axis else 0, axis)
    return tuple(result)


def _matching_axes(
    before: Sequence[Size], after: Sequence[Size]
) -> list[tuple[list[int], list[int]]] | None:
    """The shortest runs of axes that hold the same values before and after."""
    old, new = ([a for a, size in enumerate(s) if not is_one(size)] for s in (before, after))
    analyzer = tir.analysis().Analyzer()

    def agree(counts: tuple[int, int]) -> bool:
        if counts == (len(old), len(new)):
            return True
        left = math.prod(before[axis] for axis in old[: counts[0]])
        right = math.prod(after[axis] for axis in new[: counts[1]])
        if isinstance(left, int) and isinstance(right, int):
            return left == right
        return bool(analyzer.can_prove_equal(left - right, 0))

    groups = []
    while old and new:
        runs = itertools.product(range(1, len(old) + 1), range(1, len(new) + 1))
        taken, made = next(filter(agree, runs))
        groups.append((old[:taken], new[:made]))
        old, new = old[taken:], new[made:]
    return None if old or new else groups
