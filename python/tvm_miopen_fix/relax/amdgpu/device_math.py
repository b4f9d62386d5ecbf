"""Sends the mathematical functions that LLVM lacks on AMD GPUs to ROCm's device library."""

import functools
from collections.abc import Callable

import tvm

from ...tvm_compat import tir
from ...tvm_compat.types import PrimExpr

# Every function of the library starts with this.
PREFIX = "__ocml_"

_RULE = "rocm.FLowerIntrinsic"
_ABOVE_TVMS_RULES = 20

# TVM leaves these undefined, except for pow: LLVM's goes through a logarithm, and so gives NaN for
# a negative base, as in the cube inside GELU.
_MISSING = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh"),
    *("cosh", "hypot", "log1p", "pow", "sinh", "tan"),
)
# With these in float64, LLVM ends the process.
_MISSING_IN_FLOAT64 = ("cos", "erf", "exp", "exp2", "log", "log10", "sin")


def install() -> None:
    for name in (*_MISSING, *_MISSING_IN_FLOAT64):
        operator = tvm.ir.Op.get(f"tirx.{name}")
        rule = functools.partial(_lower, name, operator.get_attr(_RULE))
        operator.set_attr(_RULE, rule, _ABOVE_TVMS_RULES)


def _lower(
    name: str, stock_rule: Callable[[PrimExpr], PrimExpr] | None, call: PrimExpr
) -> PrimExpr:
    dtype = tir.dtype_of(call)
    served = ("float16", "float32", "float64") if name in _MISSING else ("float64",)
    if dtype not in served or _is_square(name, call):
        return call if stock_rule is None else stock_rule(call)
    bits = 64 if dtype == "float64" else 32
    operands = (operand.astype(f"float{bits}") for operand in call.args)
    result = tvm.tirx.call_pure_extern(f"float{bits}", f"{PREFIX}{name}_f{bits}", *operands)
    return result.astype(dtype)


def _is_square(name: str, call: PrimExpr) -> bool:
    """LLVM makes a square one multiplication."""
    return name == "pow" and isinstance(call.args[1], tvm.tirx.FloatImm) and call.args[1].value == 2
