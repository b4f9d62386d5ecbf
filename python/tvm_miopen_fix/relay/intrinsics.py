"""Fixes how TVM lowers mathematical functions, and shuffles between lanes."""

from collections.abc import Callable
from functools import partial

import tvm
from tvm import tir

from ..offload.device_math import lowering
from ..tvm_compat.types import PrimExpr
from .hooks import ABOVE_TVM

_Rule = Callable[[PrimExpr], PrimExpr]
_RULE = "rocm.FLowerIntrinsic"


def install() -> None:
    lowering.install("tir")
    for name in ("tvm_warp_shuffle", "tvm_warp_shuffle_up", "tvm_warp_shuffle_down"):
        _override(name, _shuffle_as_integer)


def _override(name: str, lower: Callable[[_Rule, PrimExpr], PrimExpr]) -> None:
    operator = tvm.ir.Op.get(f"tir.{name}")
    operator.set_attr(_RULE, partial(lower, operator.get_attr(_RULE)), ABOVE_TVM)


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
