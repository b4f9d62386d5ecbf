"""Builds the statements and expressions of a kernel."""

import functools
from collections.abc import Sequence

import tvm_ffi
from tvm import tirx

from ...tvm_compat import tir
from ...tvm_compat.types import Buffer, PrimExpr, Stmt


@functools.cache
def bytes_of(dtype: str) -> int:
    return max(1, int(tvm_ffi.dtype(dtype).bits) // 8)


def operation(op: str, dtype: str, *operands: PrimExpr) -> PrimExpr:
    """`op` names a class of expression or an intrinsic, or is "if"."""
    if op == "if":
        return tirx.if_then_else(*operands)
    if "." in op:
        return tirx.call_intrin(dtype, op, *operands)
    return tirx.Cast(dtype, *operands) if op == "Cast" else getattr(tirx, op)(*operands)


def statements(body: Stmt) -> list[Stmt]:
    return list(body.seq) if tir.kind(body) == "SeqStmt" else [body]


def sequence(parts: Sequence[Stmt]) -> Stmt:
    flat = [statement for part in parts for statement in statements(part)]
    return tirx.SeqStmt(flat) if len(flat) > 1 else flat[0] if flat else tirx.Evaluate(0)


def allocation(buffer: Buffer) -> Stmt:
    """Allocates a buffer, and mentions the whole of it unless it is local.

    Or else TVM shrinks it to the indices that it sees, and misreads those held in registers.
    """
    whole = [] if buffer.scope() == "local" else [tirx.Evaluate(buffer.data)]
    return sequence([tirx.AllocBuffer(buffer), *whole])


def barrier() -> Stmt:
    """Waits for the whole block, and for its accesses to shared memory."""
    return tirx.Evaluate(tirx.call_intrin("int32", "tirx.tvm_storage_sync", "shared"))


def host_branch(condition: PrimExpr, then: Stmt, otherwise: Stmt | None = None) -> Stmt:
    """Returns a branch on a named condition. TVM would take seconds to solve a bare one."""
    holds = tirx.Var("holds", "bool")
    return sequence([tirx.Bind(holds, condition), tirx.IfThenElse(holds, then, otherwise)])


def host_choice(tests: Sequence[PrimExpr], bodies: Sequence[Stmt]) -> Stmt:
    """Returns branches that run the first body whose test holds. The last body has no test."""
    *others, body = bodies
    for test, other in reversed(list(zip(tests, others, strict=True))):
        body = host_branch(test, other, body)
    return body


def new_buffer(name: str, dtype: str, size: int | PrimExpr, scope: str = "global") -> Buffer:
    return tirx.decl_buffer([size], dtype, name, scope=scope, layout=None)


def launch(
    blocks: PrimExpr,
    rows_of_blocks: PrimExpr | None,
    threads: int,
    ids: Sequence[PrimExpr],
    body: Stmt,
) -> Stmt:
    """Returns a launch. `ids` are the variables of blockIdx.x, blockIdx.y and threadIdx.x."""
    extents = {"blockIdx.x": blocks, "blockIdx.y": rows_of_blocks, "threadIdx.x": threads}
    for (tag, extent), variable in reversed(list(zip(extents.items(), ids, strict=True))):
        if extent is not None:
            axis = tirx.IterVar(None, variable, tirx.IterVar.ThreadIndex, tag)
            body = tirx.AttrStmt(axis, "thread_extent", extent, body)
    return body
