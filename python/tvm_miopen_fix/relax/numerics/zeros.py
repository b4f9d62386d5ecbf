"""Keeps arithmetic with a constant zero, which TVM folds as it writes an operator's kernel.

It takes `x * 0` and `0 / x` for 0, also where `x` is NaN, and refuses `x / 0`.
"""

from tvm import topi

from ...tvm_compat import ir
from ...tvm_compat.types import Expr
from ..rewriting import Rewriter

_FOLDED = ("add", "subtract", "multiply", "divide", "floor_divide", "mod", "floor_mod")


def keep_zero_operand(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`. The kernel loads the zero, so TVM does not see it."""
    if (name := ir.operator_name(call)) is None or name not in _FOLDED:
        return None
    operands = list(map(rewriter.current, call.args))
    if not any(map(_is_scalar_zero, operands)) or ir.tensor_info(call) is None:
        return None
    return rewriter.builder_.call_te(getattr(topi, name), *operands)


def _is_scalar_zero(operand: Expr) -> bool:
    if not ir.is_constant(operand) or ir.known_info(operand).shape:
        return False
    return not ir.constant_array(operand)
