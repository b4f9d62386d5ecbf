"""Cumulative sums and products, as a tree of short reductions.

TVM's kernel accumulates in the tensor's own type, and lets lanes exchange values through shared
memory with no barrier. These stages share nothing between threads.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tvm import relax, te, tirx

from ...offload.widening import wide_type
from ...tvm_compat import ir
from ...tvm_compat.types import Expr, PrimExpr, Size
from ..rewriting import Rewriter

_GROUP = 32  # Elements that one node of the tree combines.
_LEVELS_FOR_A_SYMBOL = 2  # With these, the top level of a million elements has a thousand.
_OPERATIONS = {"cumsum": (operator.add, 0), "cumprod": (operator.mul, 1)}


def legalize_scan(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`."""
    name = ir.operator_name(call)
    if name not in _OPERATIONS or (result := ir.tensor_info(call)) is None:
        return None
    data = rewriter.current(call.args[0])
    if call.attrs.axis is None:
        data = rewriter.builder_.emit(relax.op.reshape(data, result.shape))
    axis = int(call.attrs.axis or 0) % len(result.shape)
    accumulator = wide_type(result.dtype)
    scan = _Scan(*_OPERATIONS[name], axis, accumulator)

    def emit(stage: Callable[..., te.Tensor], *tensors: Expr | None, **options: object) -> Expr:
        return rewriter.builder_.emit_te(
            functools.partial(stage, **options),
            *tensors,
            primfunc_name_hint=f"{name}_{stage.__name__}",
            primfunc_attrs=ir.NOT_FUSED,  # TVM 0.26 cannot fuse on sizes such as n / 32.
        )

    levels = [data]
    for _ in range(_levels(result.shape[axis])):
        levels.append(emit(scan.totals, levels[-1]))
    carried = None
    for totals in reversed(levels[1:]):
        carried = emit(scan.prefixes, totals, carried, exclusive=True, dtype=accumulator)
    exclusive = bool(call.attrs.exclusive)
    return emit(scan.prefixes, data, carried, exclusive=exclusive, dtype=result.dtype)


def _levels(length: Size) -> int:
    """How many times to take the totals of groups."""
    if not isinstance(length, int):
        return _LEVELS_FOR_A_SYMBOL
    return 0 if length <= 2 * _GROUP else 1 + _levels(math.ceil(length / _GROUP))


@dataclass(frozen=True)
class _Scan:
    combine: Callable[[PrimExpr, PrimExpr], PrimExpr]
    identity: int
    axis: int
    accumulator: str

    def totals(self, data: te.Tensor) -> te.Tensor:
        """The total of each group."""
        length = data.shape[self.axis]
        shape = self._along_axis(data.shape, (length + (_GROUP - 1)) // _GROUP)
        return te.compute(
            shape,
            lambda *at: self._reduce(data, at, at[self.axis] * _GROUP, _GROUP, length),
            name="totals",
        )

    def prefixes(
        self, data: te.Tensor, carried: te.Tensor | None, exclusive: bool, dtype: str
    ) -> te.Tensor:
        """The scan. `carried` has what precedes each group; without it, all is one group."""

        def within_group(*at: PrimExpr) -> PrimExpr:
            end = at[self.axis] + int(not exclusive)
            if carried is None:
                return self._reduce(data, at, 0, data.shape[self.axis], end)
            return self._reduce(data, at, at[self.axis] // _GROUP * _GROUP, _GROUP, end)

        partial = te.compute(data.shape, within_group, name="within_group")

        def whole(*at: PrimExpr) -> PrimExpr:
            if carried is None:
                return partial(*at).astype(dtype)
            before = carried(*self._along_axis(at, at[self.axis] // _GROUP))
            return self.combine(before, partial(*at)).astype(dtype)

        return te.compute(data.shape, whole, name="prefixes")

    def _reduce(
        self, data: te.Tensor, at: Sequence[PrimExpr], start: Size, count: Size, end: Size
    ) -> PrimExpr:
        """Combines those of the `count` elements from `start` on that come before `end`."""
        step = te.reduce_axis((0, count), "step")
        identity = tirx.const(self.identity, self.accumulator)
        element = data(*self._along_axis(at, start + step)).astype(self.accumulator)
        reducer = te.comm_reducer(lambda a, b: self.combine(a, b), lambda _dtype: identity)
        return reducer(tirx.if_then_else(start + step < end, element, identity), axis=step)

    def _along_axis(self, values: Sequence[PrimExpr], value: PrimExpr) -> list[PrimExpr]:
        return [value if axis == self.axis else old for axis, old in enumerate(values)]
