"""Checks inside kernels, which become errors on the host: for indices, and for float16's range.

A check is an intrinsic that gives its first operand back, so it is fused and scheduled like any
arithmetic. Once a kernel is scheduled, `lower_checks` turns each into a branch that raises a flag
in the host's memory. The runtime reads the flags when it next waits for the stream.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

import tvm

from ..tvm_compat import tir
from ..tvm_compat.tir import nodes
from ..tvm_compat.types import Buffer, PrimExpr, Stmt, TvmObject

# The bits of two float32 numbers. The first is the least that rounds to infinity in float16.
_TOO_LARGE, _INFINITY = 0x477FF000, 0x7F800000
_VALUE, _WHEN, _FLAG, _INDEX = range(4)  # The operands. `_FLAG` starts as the check's text.
_STATEMENTS = (
    *(nodes.BufferStore, nodes.Evaluate, tir.BINDING),
    *(nodes.IfThenElse, nodes.For, nodes.While, nodes.SeqStmt),
)
_Code = TypeVar("_Code", bound=Stmt | PrimExpr)


@dataclass(frozen=True)
class Kind:
    """A kind of check. Exported libraries ask `flag_function` for its flag."""

    intrinsic: str
    flag_function: str


INDEX = Kind(f"{tir.PREFIX}.check_index", "tvm_miopen_fix.index_fault_flag")
OVERFLOW = Kind(f"{tir.PREFIX}.check_overflow", "tvm_miopen_fix.overflow_flag")
FLAG_WORDS = 2  # A flag is this many int64 numbers.
_AFTER_CHECKS = "tvm_miopen_fix.after_checks"  # Exported libraries call this, with no arguments.
_KINDS = {kind.intrinsic: kind for kind in (INDEX, OVERFLOW)}


@dataclass(frozen=True)
class OverflowText:
    """What the runtime is told of a check for overflow.

    NaN is no fault if it has passed one of the `sources`, which are the names of the nearest checks
    before this one, or if it has none. Infinity is always one, or it would hide later overflows.
    """

    name: str
    sources: Sequence[str]
    message: str

    def __str__(self) -> str:
        return f"{' '.join([self.name, *self.sources])}\n{self.message}"

    @classmethod
    def parse(cls, text: str) -> "OverflowText":
        names, _, message = text.partition("\n")
        name, *sources = names.split()
        return cls(name, sources, message)


def reporting_index(value: PrimExpr, is_bad: PrimExpr, index: PrimExpr, where: str) -> PrimExpr:
    """Returns `value`. If `is_bad`, the run fails with "The index N is out of range in `where`"."""
    return _call(INDEX, value, without_checks(is_bad), where, without_checks(index))


def reporting_overflow(value: PrimExpr, text: str) -> PrimExpr:
    """Returns `value`. If float16 cannot hold it, the run fails as the `OverflowText` says."""
    return _call(OVERFLOW, value, nodes.const(True, "bool"), text)


def kind_of(node: TvmObject) -> Kind | None:
    """Returns the kind of a check, or None for any other node."""
    return _KINDS.get(str(getattr(node.op, "name", ""))) if isinstance(node, tir.CALL) else None


def flag_of(check: PrimExpr) -> str | int:
    """Returns the check's text, or the number that `with_flag` has put in its place."""
    flag = check.args[_FLAG]
    return int(flag) if tir.kind(flag) == "IntImm" else str(flag.value)


def with_flag(check: PrimExpr, number: int) -> PrimExpr:
    return _changed(check, _FLAG, nodes.const(number, "int32"))


def checks_in(root: Stmt | PrimExpr) -> list[PrimExpr]:
    """Returns the checks, each after those in its operands."""
    return list(filter(kind_of, tir.find(root, tir.CALL)))


def rewrite_checks(root: _Code, replace: Callable[[PrimExpr], PrimExpr]) -> _Code:
    return _rewrite(root, (tir.CALL,), lambda call: replace(call) if kind_of(call) else call)


def without_checks(root: _Code) -> _Code:
    return rewrite_checks(root, lambda check: check.args[_VALUE])


def with_conditions(body: Stmt) -> Stmt:
    """Makes a check on one side of a choice count only if that side is chosen."""
    return tir.rewrite(body, (tir.CALL, nodes.Select, nodes.Let), _with_condition)


def lower_checks(body: Stmt, buffer_for: Callable[[PrimExpr], Buffer]) -> Stmt:
    """Puts the branch of each check in front of its statement. `buffer_for` gives its flag.

    At the end the host tells the runtime, which waits there if it cannot see the program's waits.
    """

    def lower(statement: Stmt) -> Stmt:
        if isinstance(statement, nodes.SeqStmt):
            return _sequence(statement.seq)
        if not (checks := checks_in(statement)):
            return statement
        branches = [_branch(check, buffer_for(check)) for check in checks]
        return _sequence([*branches, without_checks(statement)])

    lowered = without_checks(tir.rewrite(with_conditions(body), _STATEMENTS, lower))
    return _sequence([lowered, nodes.Evaluate(nodes.call_packed(_AFTER_CHECKS))])


def as_calls(body: Stmt, function: str) -> Stmt:
    """Makes each check of an index that fails call a packed function with the index and text."""

    def call(check: PrimExpr) -> PrimExpr:
        value, when, text, index = check.args
        noted = nodes.call_packed(function, index, text).astype(tir.dtype_of(value))
        return nodes.if_then_else(when, noted, value)

    return rewrite_checks(body, call)


def _branch(check: PrimExpr, flag: Buffer) -> Stmt:
    def store(word: PrimExpr | int, value: PrimExpr | int) -> Stmt:
        return nodes.BufferStore(flag, tir.int64(value), [tir.int64(word)])

    if kind_of(check) is INDEX:
        raising: Stmt = nodes.SeqStmt([store(1, check.args[_INDEX]), store(0, 1)])
    else:
        # As bits, since TVM simplifies comparisons of floats as if there were no NaN.
        # They are unsigned, or TVM 0.25 and 0.26 overflow as they turn the mask into a remainder.
        mask, large, infinity = (
            nodes.const(n, "uint32") for n in (2**31 - 1, _TOO_LARGE, _INFINITY)
        )
        size = tir.reinterpret("uint32", check.args[_VALUE].astype("float32")) & mask
        raising = nodes.IfThenElse(
            size >= large, store(nodes.Select(size > infinity, 1, 0), 1), None
        )
    return without_checks(nodes.IfThenElse(check.args[_WHEN], raising, None))


def _with_condition(node: PrimExpr) -> PrimExpr:
    is_call = isinstance(node, tir.CALL)
    if (is_call and not tir.is_call_of(node, ["if_then_else"])) or not checks_in(node):
        return node
    if isinstance(node, nodes.Let):  # The branch will stand outside the variable's scope.
        body: PrimExpr = node.body
        return _rewrite(body, (nodes.Var,), lambda v: node.value if v.same_as(node.var) else v)
    test, *sides = tir.operation(node)[1]
    holds = without_checks(test)
    for position, condition in enumerate((holds, nodes.Not(holds))):
        sides[position] = rewrite_checks(sides[position], functools.partial(_only_if, condition))
    return nodes.if_then_else(test, *sides) if is_call else nodes.Select(test, *sides)


def _only_if(condition: PrimExpr, check: PrimExpr) -> PrimExpr:
    never = nodes.const(False, "bool")
    return _changed(check, _WHEN, nodes.if_then_else(condition, check.args[_WHEN], never))


def _changed(check: PrimExpr, position: int, operand: PrimExpr) -> PrimExpr:
    operands = list(check.args)
    operands[position] = operand
    return tir.call_like(check, tir.dtype_of(check), operands)


def _rewrite(root: _Code, classes: tuple[type, ...], replace: Callable[..., TvmObject]) -> _Code:
    """Like `tir.rewrite`, for an expression too."""
    if isinstance(root, nodes.Stmt):
        return cast(_Code, tir.rewrite(root, classes, replace))
    return cast(_Code, tir.rewrite(nodes.Evaluate(root), classes, replace).value)


def _sequence(parts: Sequence[Stmt]) -> Stmt:
    """A binding reaches to the end of its sequence, so sequences must not nest."""
    return nodes.SeqStmt([inner for part in parts for inner in getattr(part, "seq", [part])])


def _call(kind: Kind, value: PrimExpr, *operands: PrimExpr | str) -> PrimExpr:
    _register(kind)
    return nodes.call_intrin(tir.dtype_of(value), kind.intrinsic, value, *operands)


@functools.cache
def _register(kind: Kind) -> None:
    tvm.ir.register_op_attr(kind.intrinsic, "TCallEffectKind", tir.PURE)
    # Code for the CPU, such as TVM runs to fold constants, has no flags.
    tvm.ir.register_op_attr(kind.intrinsic, "default.FLowerIntrinsic", lambda c: c.args[_VALUE])
