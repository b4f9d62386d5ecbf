"""Mends the formulas in TVM's own kernels that drop NaN, or hold only for small arguments.

These are for the operators of a user's own module. Each function rewrites one operator's kernel.
"""

from collections.abc import Callable
from functools import partial

from ..tvm_compat import tir
from ..tvm_compat.tir import nodes
from ..tvm_compat.types import PrimExpr, Stmt
from .opaque_arithmetic import has_other_sign, hide_values
from .widening import wide_type


def remainder(a: PrimExpr, b: PrimExpr, *, floored: bool) -> PrimExpr:
    """Returns the exact remainder. It has the sign of `b` if `floored`, and otherwise of `a`."""
    rest: PrimExpr = nodes.fmod(a, b) if _is_float(a) else nodes.truncmod(a, b)
    if not floored or tir.dtype_of(a).startswith("uint"):
        return rest
    return nodes.if_then_else(has_other_sign(rest, b), rest + b, rest)


def with_nan_last(body: Stmt) -> Stmt:
    """Makes NaN the largest value, as in NumPy. With no total order, a merge loses elements."""

    def ordered(test: PrimExpr) -> PrimExpr:
        op, operands = tir.operation(test)
        low, high = operands if op.startswith("L") else reversed(operands)
        if not _is_float(low):
            return test
        by_nan = tir.is_nan(high)
        return nodes.Or(test, by_nan if op.endswith("E") else nodes.And(by_nan, ~tir.is_nan(low)))

    return tir.rewrite(body, (nodes.LT, nodes.LE, nodes.GT, nodes.GE), ordered)


def _with_sign_of_nan(body: Stmt) -> Stmt:
    """What is neither positive nor negative is its own sign. TVM's is 0, also for NaN."""

    def own_sign(choice: PrimExpr) -> PrimExpr:
        if not isinstance(choice.false_value, nodes.FloatImm):
            return choice
        return nodes.Select(choice.condition, choice.true_value, choice.condition.a)

    return tir.rewrite(body, (nodes.Select,), own_sign)


def _with_exact_remainder(body: Stmt) -> Stmt:
    """TVM subtracts a multiple of the rounded quotient, and so does LLVM on AMD GPUs."""

    def exact(node: PrimExpr) -> PrimExpr:
        divisions = tir.find(node, nodes.Div, nodes.Mod)
        if not _is_float(node) or not divisions:
            return node
        a, b = map(_widened, tir.operation(divisions[-1])[1])
        floored = any(tir.is_call_of(call, ["floor"]) for call in tir.find(node, tir.CALL))
        return remainder(a, b, floored=floored).astype(tir.dtype_of(node))

    return tir.rewrite(body, (nodes.Sub, nodes.Mod), exact)


def _with_stable_logarithm(body: Stmt) -> Stmt:
    """Keeps `log(exp(a) + exp(b))` and `log(1 + exp(b))` from overflowing."""

    def exponent(term: PrimExpr) -> PrimExpr:
        return _widened(term.args[0] if tir.is_call_of(term, ["exp"]) else nodes.log(term))

    def stable(call: PrimExpr) -> PrimExpr:
        if not tir.is_call_of(call, ["log"]) or not isinstance(total := call.args[0], nodes.Add):
            return call
        a, b = exponent(total.a), exponent(total.b)
        # Two equal infinities have no difference.
        gap = nodes.Select(nodes.EQ(a, b), nodes.const(0, tir.dtype_of(a)), nodes.abs(a - b))
        result = nodes.Max(a, b) + nodes.log1p(nodes.exp(-gap))
        return result.astype(tir.dtype_of(call))

    return tir.rewrite(body, (tir.CALL,), stable)


def _is_float(value: PrimExpr) -> bool:
    return "float" in tir.dtype_of(value)


def _widened(value: PrimExpr) -> PrimExpr:
    return value.astype(wide_type(tir.dtype_of(value)))


# By the operator's name, in Relax or in Relay.
MENDS: dict[str, Callable[[Stmt], Stmt]] = {
    "sign": _with_sign_of_nan,
    **dict.fromkeys(("mod", "floor_mod", "trunc_mod"), _with_exact_remainder),
    **dict.fromkeys(("log_add_exp", "nn.softplus"), _with_stable_logarithm),
    # A scatter comes with its threads bound, and so its values are not hidden later.
    **dict.fromkeys(("scatter_elements", "scatter_nd"), partial(hide_values, integers=False)),
}
SORTS = ("argsort", "searchsorted", "sort", "topk", "dyn.topk")
