"""Functions that are only as general and as accurate as one kind of kernel needs.

The sigmoid takes a fifth of the instructions of the accurate one, and SiLU follows most of YOLO's
layers. The power and the maximum are for attention, which applies them to every score.
"""

import functools
from collections.abc import Callable

import tvm

from ...tvm_compat import tir
from ...tvm_compat.tir import nodes
from ...tvm_compat.types import PrimExpr
from .lowering import LONG_DIVISION, call_defined

_Spelling = Callable[..., PrimExpr]


def quick_sigmoid(x: PrimExpr, rounded_to: str) -> PrimExpr:
    """Returns the sigmoid of a float32, good enough to be rounded to float16 or bfloat16."""
    return _call(f"sigmoid_for_{rounded_to}", nodes.sigmoid, _sigmoid_as_cuda, x)


def quick_exp2(x: PrimExpr) -> PrimExpr:
    """Returns 2 to the power of a float32. Subnormal results may be 0."""
    return _call("quick_exp2", nodes.exp2, _exp2_as_cuda, x)


def larger_number(left: PrimExpr, right: PrimExpr) -> PrimExpr:
    """Returns the maximum of two float32 numbers. With a NaN, the result is arbitrary."""
    return _call("larger_number", nodes.Max, nodes.Max, left, right)


def long_division(whole: PrimExpr, divisor: PrimExpr) -> PrimExpr:
    """Returns the quotient of two uint64 numbers, by short code that is slow from 2**32 on."""
    return _call(LONG_DIVISION, nodes.Div, nodes.Div, whole, divisor)


def _call(name: str, portable: _Spelling, as_cuda: _Spelling, *operands: PrimExpr) -> PrimExpr:
    operator = _operator(name, portable, as_cuda)
    result: PrimExpr = nodes.call_intrin(tir.dtype_of(operands[0]), operator, *operands)
    return result


@functools.cache
def _operator(name: str, portable: _Spelling, as_cuda: _Spelling) -> str:
    """Registers TIR's operator, and returns its name. Benchmarks print kernels as CUDA."""
    attributes = {
        "TCallEffectKind": tir.PURE,
        "TScriptPrinterName": name,
        "rocm.FLowerIntrinsic": lambda call: call_defined(name, *call.args),
        "cuda.FLowerIntrinsic": lambda call: as_cuda(*call.args),
        "default.FLowerIntrinsic": lambda call: portable(*call.args),
    }
    for key, value in attributes.items():
        tvm.ir.register_op_attr(f"{tir.PREFIX}.{name}", key, value)
    return f"{tir.PREFIX}.{name}"


def _sigmoid_as_cuda(x: PrimExpr) -> PrimExpr:
    one = nodes.const(1, "float32")
    power = nodes.call_pure_extern("float32", "__expf", -x)
    result: PrimExpr = nodes.call_pure_extern("float32", "__fdividef", one, power + one)
    return result


def _exp2_as_cuda(x: PrimExpr) -> PrimExpr:
    result: PrimExpr = nodes.call_pure_extern("float32", "quick_exp2", x)
    return result
