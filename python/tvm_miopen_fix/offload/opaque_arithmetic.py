"""Keeps TVM's algebra away from the values of tensors.

TVM's simplifier is made for indices. It takes `x - x` for 0, `not a > b` for `a <= b`, and an
integer for one that never wraps. So an operation on values becomes a call that TVM cannot see
into, until the last pass before code generation turns it into what IEEE 754 and ONNX ask for.
"""

import functools
import math

import tvm

from ..tvm_compat import tir
from ..tvm_compat.releases import has_relay_tvm
from ..tvm_compat.tir import nodes
from ..tvm_compat.types import PrimExpr, Stmt
from .device_math.lowering import fenced

_WRAPPING = ("Add", "Sub", "Mul")
_DIVISIONS = ("Div", "Mod", "FloorDiv", "FloorMod")
_COMPARISONS = ("EQ", "NE", "LT", "LE", "GT", "GE")
_BINARY = (*_WRAPPING, *_DIVISIONS, *_COMPARISONS, "Min", "Max")


def _name(op: str) -> str:
    return f"{tir.PREFIX}.opaque_{op.lower()}"


_OPERATIONS = {_name(op): op for op in _BINARY}
_ROUNDING = _name("round_to_bfloat16")
QUICK_MAX = _name("quick_max")


def operation(op: str, dtype: str, *operands: PrimExpr) -> PrimExpr | None:
    """Returns one of TIR's operations on values, such as "Add". None if TVM's own is right."""
    _register()
    if op in _BINARY:
        return nodes.call_intrin(dtype, _name(op), *operands)
    source = tir.dtype_of(operands[0])
    if op == "Cast" and dtype == "bool" and "float" in source:  # TVM takes NaN for false.
        return operation("NE", dtype, operands[0], nodes.const(0, source))
    if op == "Cast" and dtype == "bfloat16":  # TVM would round only what it stores.
        wide = operands[0].astype("float32")
        return nodes.Cast(dtype, nodes.call_intrin("float32", _ROUNDING, wide))
    return None


def quick_max(left: PrimExpr, right: PrimExpr) -> PrimExpr:
    """Returns a maximum that may drop NaN, for where that reaches the result by another way."""
    _register()
    return nodes.call_intrin(tir.dtype_of(left), QUICK_MAX, left, right)


def has_other_sign(rest: PrimExpr, divisor: PrimExpr) -> PrimExpr:
    """Tests whether a truncated division's remainder differs from a floored one's."""
    zero = nodes.const(0).astype(tir.dtype_of(rest))
    return nodes.Or(
        nodes.And(nodes.LT(rest, zero), nodes.GT(divisor, zero)),
        nodes.And(nodes.GT(rest, zero), nodes.LT(divisor, zero)),
    )


def hide_values(body: Stmt, *, integers: bool = True) -> Stmt:
    """Returns `body` with each operation on a value hidden. Those on indices and sizes stay.

    Without `integers`, every integer is taken for an index or a size.
    """

    def hidden(node: PrimExpr) -> PrimExpr:
        op, operands = tir.operation(node)
        if not any(_is_value(x) for x in operands if integers or "float" in tir.dtype_of(x)):
            return node
        replacement = operation(op, tir.dtype_of(node), *operands)
        return node if replacement is None else replacement

    return tir.rewrite(body, tuple(getattr(nodes, op) for op in (*_BINARY, "Cast")), hidden)


def _is_value(expr: PrimExpr) -> bool:
    """Tells whether an expression, whose operands are hidden already, depends on a tensor."""
    if isinstance(expr, tir.LOADS):
        return True
    if isinstance(expr, nodes.Var):
        return "float" in tir.dtype_of(expr)
    op, operands = tir.operation(expr)
    if op in _BINARY:
        return False
    return op in _OPERATIONS or op == "Let" or any(map(_is_value, operands))


@functools.cache
def _register() -> None:
    rules = {name: functools.partial(_lower, op) for name, op in _OPERATIONS.items()}
    others = {_ROUNDING: _lower_rounding, QUICK_MAX: lambda call: _plain("Max", *call.args)}
    for name, rule in {**rules, **others}.items():
        attributes = {
            "TCallEffectKind": tir.PURE,
            "TVectorizable": name != _ROUNDING,
            "TScriptPrinterName": name.partition(".")[2],
            "default.FLowerIntrinsic": rule,
        }
        for key, value in attributes.items():
            tvm.ir.register_op_attr(name, key, value)
    tvm.ir.register_op_attr(_name("Sub"), "rocm.FLowerIntrinsic", _lower_difference)


def _lower_difference(call: PrimExpr) -> PrimExpr:
    """Keeps LLVM from fusing one of two products into their difference.

    Only the other would be rounded, so `a * a - a * a` could be negative, and its root NaN.
    """
    return _lower("Sub", tir.call_like(call, tir.dtype_of(call), list(map(fenced, call.args))))


def _lower(op: str, call: PrimExpr) -> PrimExpr:
    dtype = tir.dtype_of(call)
    if op in _COMPARISONS:  # TVM may have narrowed an index among the operands.
        dtype = max(map(tir.dtype_of, call.args), key=lambda name: tvm.DataType(name).bits)
    left, right = (operand.astype(dtype) for operand in call.args)
    if op == "NE":  # TVM's is false for NaN.
        return nodes.Not(nodes.EQ(left, right))
    if "float" in dtype:
        return _on_floats(op, left, right)
    if op in _DIVISIONS:
        return _divided(op, left, right)
    return _wrapping(op, left, right) if op in _WRAPPING else _plain(op, left, right)


def _on_floats(op: str, left: PrimExpr, right: PrimExpr) -> PrimExpr:
    if op in ("Min", "Max"):
        return _extremum(op, [*_joined_by(op, left), *_joined_by(op, right)])
    if op == "Add":  # TVM makes a fused multiply-add only of a product that it can see.
        left, right = (
            _plain("Mul", *operand.args) if tir.is_call_of(operand, ["opaque_mul"]) else operand
            for operand in (left, right)
        )
    return _plain(op, left, right)


def _joined_by(op: str, expr: PrimExpr) -> list[PrimExpr]:
    """Returns the operands of a nest of one hidden operation, such as a pool's maxima."""
    if _OPERATIONS.get(tir.operation(expr)[0]) != op:
        return [expr]
    return [operand for side in expr.args for operand in _joined_by(op, side)]


def _extremum(op: str, operands: list[PrimExpr]) -> PrimExpr:
    """TVM's own gives its second operand if either is NaN, so all but the last are tested.

    The last is the longest, or a chain would grow exponentially. A GPU tests two at a time.
    """
    *tested, last = sorted(operands, key=_length)
    result = _plain(op, functools.reduce(functools.partial(_plain, op), tested), last)
    tests = [
        nodes.EQ(x, x) for x in tested if not isinstance(x, nodes.FloatImm) or math.isnan(x.value)
    ]
    if not tests:
        return result
    dtype = tir.dtype_of(result)
    nan = nodes.const(math.nan, dtype.partition("x")[0]).astype(dtype)
    return nodes.Select(nodes.all(*tests), result, nan)


def _length(expr: PrimExpr) -> int:
    return 0 if isinstance(expr, nodes.FloatImm) else len(tir.find(expr))


def _wrapping(op: str, left: PrimExpr, right: PrimExpr) -> PrimExpr:
    """TVM promises LLVM that no integer of 32 bits or more overflows, so this uses twice as many.

    LLVM narrows the operation again, without the promise.
    """
    dtype = tir.dtype_of(left)
    bits = tvm.DataType(dtype).bits
    if bits < 32:
        return _plain(op, left, right)
    signed = dtype.removeprefix("u")
    wide = signed.replace(str(bits), str(2 * bits), 1)
    operands = (nodes.Cast(wide, nodes.Cast(signed, operand)) for operand in (left, right))
    return nodes.Cast(dtype, _plain(op, *operands))


def _divided(op: str, left: PrimExpr, right: PrimExpr) -> PrimExpr:
    """Gives 0 for a divisor of 0, and wraps the one quotient that overflows, as NumPy does."""
    zero, one = (nodes.const(n).astype(tir.dtype_of(left)) for n in (0, 1))
    is_special: PrimExpr = nodes.EQ(right, zero)
    if tir.dtype_of(left).startswith("int"):
        is_special = nodes.Or(is_special, nodes.EQ(right, nodes.Sub(zero, one)))
    divisor = nodes.Select(is_special, one, right)
    result = _plain(op.removeprefix("Floor"), left, divisor)
    if op.startswith("Floor"):  # Relay's TVM would add an offset to `left`, which can overflow.
        floored = nodes.Add(result, divisor) if op == "FloorMod" else nodes.Sub(result, one)
        result = nodes.Select(has_other_sign(nodes.Mod(left, divisor), divisor), floored, result)
    if op.endswith("Mod"):
        return result
    return _wrapping("Mul", result, nodes.Select(is_special, right, one))


def _lower_rounding(call: PrimExpr) -> PrimExpr:
    """Rounds a float32 to the nearest value of bfloat16. A tie goes to the even one."""

    def mask(number: int) -> PrimExpr:
        return nodes.const(number, "uint32")

    value = tir.reinterpret("uint32", call.args[0])
    # For a CPU, Relay's TVM gives such a variable debug information that recent LLVMs refuse.
    bits = value if has_relay_tvm() else nodes.Var("bits", "uint32")
    is_nan = (bits & mask(0x7FFFFFFF)) > mask(0x7F800000)
    nearest = bits + (bits >> mask(16) & mask(1)) + mask(0x7FFF)
    rounded = nodes.Select(is_nan, mask(0x7FC00000), nearest & mask(0xFFFF0000))
    return tir.reinterpret("float32", rounded if bits is value else nodes.Let(bits, value, rounded))


def _plain(op: str, *operands: PrimExpr) -> PrimExpr:
    result: PrimExpr = getattr(nodes, op)(*operands)
    return result
