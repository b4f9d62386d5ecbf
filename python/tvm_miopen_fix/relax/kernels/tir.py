"""Reading and building TIR, in the same way on TVM 0.25, 0.26 and 0.27."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import tvm_ffi
from tvm import s_tir, tirx

# TVM's classes differ between its versions, so these cannot be checked.
Node: TypeAlias = Any
Buffer: TypeAlias = Any
Function: TypeAlias = Any


def kind(node: Node) -> str:
    """The name of the node's class, which does not depend on the module that defines it."""
    name = type(node).__name__
    return "BufferLoad" if name == "TensorLoad" else "Var" if name == "SizeVar" else name


def dtype(expression: Node) -> str:
    return str(expression.ty if hasattr(expression, "ty") else expression.dtype)


def bytes_of(dtype: str) -> int:
    return max(1, int(tvm_ffi.dtype(dtype).bits) // 8)


def accessed_buffer(access: Node) -> Buffer:
    """That of a load or a store."""
    return access.source if hasattr(access, "source") else access.buffer


def nodes(root: Node) -> list[Node]:
    """All statements and expressions in `root`."""
    found: list[Node] = []
    if hasattr(tirx, "stmt_functor"):
        tirx.stmt_functor.post_order_visit(root, found.append)
    else:
        tvm_ffi.structural_walk(root, found.append)
    return found


def operation(op: str, dtype: str, *operands: Node) -> Node:
    """`op` names a class of expression or an intrinsic, or is "if"."""
    if op == "if":
        return tirx.if_then_else(*operands)
    if "." in op:
        return tirx.call_intrin(dtype, op, *operands)
    return tirx.Cast(dtype, *operands) if op == "Cast" else getattr(tirx, op)(*operands)


def statements(body: Node) -> list[Node]:
    return list(body.seq) if kind(body) == "SeqStmt" else [body]


def sequence(parts: Sequence[Node]) -> Node:
    flat = [statement for part in parts for statement in statements(part)]
    return tirx.SeqStmt(flat) if len(flat) > 1 else flat[0] if flat else tirx.Evaluate(0)


def allocation(buffer: Buffer) -> Node:
    """TVM shrinks a buffer to the indices that it sees, and takes a register for a constant.

    A mention of the whole buffer prevents that.
    """
    whole = [] if buffer.scope() == "local" else [tirx.Evaluate(buffer.data)]
    return sequence([tirx.AllocBuffer(buffer), *whole])


def host_branch(condition: Node, then: Node, otherwise: Node = None) -> Node:
    """TVM would try to solve a bare condition anew for each access under it, for seconds."""
    holds = tirx.Var("holds", "bool")
    return sequence([tirx.Bind(holds, condition), tirx.IfThenElse(holds, then, otherwise)])


def in_root_block(body: Node) -> Node:
    """TVM's passes expect one around the body of a function."""
    module = s_tir if hasattr(s_tir, "SBlock") else tirx
    return module.SBlockRealize([], True, module.SBlock([], [], [], "root", body))


def new_buffer(name: str, dtype: str, size: int | Node, scope: str = "global") -> Buffer:
    return tirx.decl_buffer([size], dtype, name, scope=scope, layout=None)


def launch(
    blocks: Node, rows_of_blocks: Node, threads: int, ids: Sequence[Node], body: Node
) -> Node:
    """A kernel. `ids` are the variables of blockIdx.x, blockIdx.y and threadIdx.x."""
    extents = {"blockIdx.x": blocks, "blockIdx.y": rows_of_blocks, "threadIdx.x": threads}
    for (tag, extent), variable in reversed(list(zip(extents.items(), ids, strict=True))):
        if extent is not None:
            axis = tirx.IterVar(None, variable, tirx.IterVar.ThreadIndex, tag)
            body = tirx.AttrStmt(axis, "thread_extent", extent, body)
    return body
