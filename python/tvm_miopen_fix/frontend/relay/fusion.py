"""Ends a fused kernel before its formula grows too long.

Relay writes out a fused value once for each use, so a chain that reuses its values would take an
exponential time to compile.
"""

from tvm import relay

from ...tvm_compat.types import Expr

_LONGEST_FORMULA = 200


class FormulaLengths:
    """How many operators each expression has, written out back to the nearest kernels."""

    def __init__(self) -> None:
        self._lengths: dict[Expr, int] = {}

    def bounded(self, expr: Expr) -> Expr:
        """Returns a node's result, in such a way that later nodes cannot fuse with a long one."""
        return relay.annotation.stop_fusion(expr) if self._of(expr) > _LONGEST_FORMULA else expr

    def _of(self, expr: Expr) -> int:
        if expr not in self._lengths:
            self._lengths[expr] = 1 + sum(map(self._of, _inlined_operands(expr)))
        return self._lengths[expr]


def _inlined_operands(expr: Expr) -> list[Expr]:
    if isinstance(expr, relay.Tuple):
        return list(expr.fields)
    if isinstance(expr, relay.TupleGetItem):
        return [expr.tuple_value]
    pattern = expr.op.get_attr("TOpPattern") if isinstance(expr, relay.Call) else None
    is_inlined = pattern is not None and int(pattern) <= relay.op.OpPattern.INJECTIVE
    return list(expr.args) if is_inlined else []
