"""Fixes how some versions of TVM lower the intrinsics that a softmax of its own needs."""

from collections.abc import Callable
from functools import partial

import tvm
from tvm import tir

from ..tvm_compat.types import PrimExpr
from .hooks import ABOVE_TVM

_Rule = Callable[[PrimExpr], PrimExpr]
_RULE = "rocm.FLowerIntrinsic"


def install() -> None:
    for name in ("exp", "log"):
        _override(name, _float64_from_device_library)
    for name in ("tvm_warp_shuffle", "tvm_warp_shuffle_up", "tvm_warp_shuffle_down"):
        _override(name, _shuffle_as_integer)


def _override(name: str, lower: Callable[[_Rule, PrimExpr], PrimExpr]) -> None:
    operator = tvm.ir.Op.get(f"tir.{name}")
    operator.set_attr(_RULE, partial(lower, operator.get_attr(_RULE)), ABOVE_TVM)


def _float64_from_device_library(tvm_rule: _Rule, call: PrimExpr) -> PrimExpr:
    """TVM 0.19 leaves these to LLVM, which has them in float32 only on AMD GPUs."""
    if call.dtype != "float64":
        return tvm_rule(call)
    name = call.op.name.removeprefix("tir.")
    return tir.call_pure_extern("float64", f"__ocml_{name}_f64", *call.args)


def _shuffle_as_integer(tvm_rule: _Rule, call: PrimExpr) -> PrimExpr:
    """The instruction moves one integer. TVM 0.14 forgets to convert, and 0.19 to split vectors."""
    mask, value, *lanes = call.args
    if call.dtype.startswith("float32x"):
        count = range(tvm.DataType(call.dtype).lanes)
        elements = (
            tir.Call("float32", call.op, [mask, tir.Shuffle([value], [i]), *lanes]) for i in count
        )
        return tir.Shuffle([_shuffle_as_integer(tvm_rule, one) for one in elements], list(count))
    if call.dtype != "float32":
        return tvm_rule(call)
    bits = tir.call_intrin("int32", "tir.reinterpret", value)
    moved = tvm_rule(tir.Call("int32", call.op, [mask, bits, *lanes]))
    return tir.call_intrin("float32", "tir.reinterpret", moved)
