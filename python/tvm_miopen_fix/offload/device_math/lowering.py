"""Lowers TIR's mathematical functions to calls of LLVM functions, and defines those.

TVM and LLVM lack some of them on AMD GPUs. Others hold only for some arguments: `sin` and `cos`
for small ones, `tanh` away from 0, and `pow` for a positive base. In LLVM IR, a formula is out of
reach of TVM's simplifier, and the simulator can run it.
"""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import tvm

from ...tvm_compat import tir
from ...tvm_compat.types import IRModule, PrimExpr
from . import rocm_library
from .formulas import FORMULAS, llvm_is_accurate, pow_of_one_half
from .ir_builder import Function, Value

_RULE = "rocm.FLowerIntrinsic"
_ABOVE_TVMS_RULES = 20

_FROM_LIBRARY = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh"),
    *("cos", "cosh", "fmod", "hypot", "sin", "sinh", "tan"),
)
# An accurate LLVM has these, but in float64 only the root.
_FROM_LLVM = {"exp2", "log", "log2", "log10", "sqrt"}
FUNCTIONS = {*_FROM_LIBRARY, *FORMULAS, *_FROM_LLVM}
_BINARY = ("atan2", "fmod", "hypot", "larger_number", "pow")
_FENCE, _ROOT = "fence", "root"
LONG_DIVISION = "long_division"

_LLVM_TYPES = {"float16": "half", "float32": "float", "float64": "double"}
_PREFIX = "tvm_miopen_math_"
_SYMBOL = re.compile(rf"{_PREFIX}(\w+)_(float\d+)(?:x(\d+))?")


def install(namespace: str) -> None:
    """Registers the rules for ROCm. `namespace` is that of TIR's operators, "tir" or "tirx"."""
    known = set(map(str, tvm.ir.Op.list_op_names()))
    for name in FUNCTIONS:
        if f"{namespace}.{name}" in known:  # Not every release has log2.
            operator = tvm.ir.Op.get(f"{namespace}.{name}")
            rule = functools.partial(_lower, name, operator.get_attr(_RULE))
            operator.set_attr(_RULE, rule, _ABOVE_TVMS_RULES)


def _lower(
    name: str, stock_rule: Callable[[PrimExpr], PrimExpr] | None, call: PrimExpr
) -> PrimExpr:
    element = tir.dtype_of(call).partition("x")[0]
    if element not in _LLVM_TYPES or _is_left_to_tvm(name, element):
        return call if stock_rule is None else stock_rule(call)
    if name == "pow" and tir.kind(call.args[1]) == "FloatImm":
        base, exponent = call.args
        if exponent.value == 2:
            return tir.nodes.Mul(base, base)
        if exponent.value == 0.5 and element != "float64" and llvm_is_accurate():
            return call_defined(_ROOT, base)
    return call_defined(name, *call.args)


def _is_left_to_tvm(name: str, element: str) -> bool:
    if element == "float64" and name != "sqrt":
        return name == "sigmoid"  # The library lacks it, and TVM spells it out.
    return name in _FROM_LLVM and llvm_is_accurate()


def fenced(value: PrimExpr) -> PrimExpr:
    """Returns `value`. If it is a product, it is rounded, and not fused with the sum after it."""
    is_float = tir.dtype_of(value).partition("x")[0] in _LLVM_TYPES
    return call_defined(_FENCE, value) if is_float else value


def call_defined(name: str, *operands: PrimExpr) -> PrimExpr:
    """Returns a call of a function that `CalledFunctions` will define."""
    dtype = tir.dtype_of(operands[0])
    result: PrimExpr = tir.nodes.call_pure_extern(dtype, f"{_PREFIX}{name}_{dtype}", *operands)
    return result


class CalledFunctions:
    """The mathematical functions that a module of lowered kernels calls."""

    def __init__(self, kernels: IRModule) -> None:
        symbols = {
            str(name.value)
            for kernel in kernels.functions.values()
            for name in tir.find(kernel.body, tir.TEXT)
        }
        written = [_define(found) for found in map(_SYMBOL.fullmatch, sorted(symbols)) if found]
        declarations = {line for function, _ in written for line in function.declarations}
        definitions = [function.definition(result) for function, result in written]
        if f"{_PREFIX}{LONG_DIVISION}_uint64" in symbols:
            definitions.append(Path(__file__).with_name("division.ll").read_text())
        self.ir = "".join([*sorted(declarations), *definitions])
        # A kernel of the user's own may call the library directly.
        self.need_library = any(rocm_library.PREFIX in text for text in (self.ir, *symbols))

    def write(self, folder: Path) -> list[str]:
        """Returns the files that define the functions, to be linked before the device library."""
        if not self.ir:
            return []
        file = folder / "math.ll"
        file.write_text(self.ir)
        return [str(file)]


def _define(symbol: re.Match[str]) -> tuple[Function, Value]:
    """Writes the function of this name, and returns it with its result."""
    name, dtype, lanes = symbol.groups()
    scalar = _LLVM_TYPES[dtype]
    kind = f"<{lanes} x {scalar}>" if lanes else scalar
    function = Function(symbol[0], [kind] * (2 if name in _BINARY else 1))
    if not lanes:
        return function, _compute(name, function.parameters)
    result = function.parameters[0]
    for lane in range(int(lanes)):
        operands = [
            function.emit(scalar, f"extractelement {vector}, i32 {lane}")
            for vector in function.parameters
        ]
        element = _compute(name, operands)
        result = function.emit(kind, f"insertelement {result}, {element}, i32 {lane}")
    return function, result


def _compute(name: str, operands: Sequence[Value]) -> Value:
    if operands[0].type == "half":
        widened = [operand.convert("fpext", "float") for operand in operands]
        return _compute(name, widened).convert("fptrunc", "half")
    if name == _FENCE:
        return operands[0].fenced()
    if name == _ROOT:
        return pow_of_one_half(*operands)
    if operands[0].type == "float" and name in FORMULAS:
        return FORMULAS[name](*operands)
    return rocm_library.call(name, operands)
