"""Makes any kernel that accumulates or computes coordinates in half precision use float32.

This works on TIR, so it covers the kernels that a front end has written itself.
"""

import tvm
from tvm.s_tir import dlight

from ....offload.widening import HALF_DTYPES
from ....tvm_compat import tir
from ....tvm_compat.tir import nodes
from ....tvm_compat.types import PrimExpr, PrimFunc, Stmt, TvmObject

_ARITHMETIC = (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div)
# Kernels with these were written by hand, statement by statement, and keep their author's types.
_HANDWRITTEN = (nodes.IfThenElse, nodes.While, nodes.AttrStmt, nodes.Evaluate, nodes.Let)
_BIT_LEVEL_CALLS = ("reinterpret", "call_extern", "call_pure_extern", "nextafter")


def widen_kernel(function: PrimFunc) -> PrimFunc:
    """`function` with the same parameters and float32 inside, or as it is if it needs no change."""
    if not _is_plain(function) or not any(map(_is_half, tir.find(function.body, *tir.LOADS))):
        return function
    schedule = tvm.s_tir.Schedule(function)
    root = dlight.analysis.get_root_block(schedule)
    sums = [block for block in schedule.get_child_blocks(root) if _accumulates(schedule.get(block))]
    if not sums and not _has_half_coordinates(function):
        return function
    for block in sums:
        for position, written in enumerate(schedule.get(block).writes):
            if tir.buffer_of(written) not in set(schedule.get(root).alloc_buffers):
                schedule.cache_write(block, position, "global")
    for block in schedule.get_child_blocks(root):
        for position, written in enumerate(schedule.get(block).writes):
            buffer = tir.buffer_of(written)
            if _is_half(buffer) and buffer in set(schedule.get(root).alloc_buffers):
                schedule.unsafe_set_dtype(block, position, "float32")
    retyped: PrimFunc = schedule.mod["main"]
    statements = (nodes.BufferStore, tir.BINDING)
    return retyped.with_body(tir.rewrite(retyped.body, statements, _Widener().statement))


def _is_half(value: TvmObject) -> bool:
    return tir.dtype_of(value) in HALF_DTYPES


def _is_plain(function: PrimFunc) -> bool:
    """Whether it is unscheduled loops over blocks, as tensor expressions give."""
    return (
        hasattr(function.body, "block")
        and not function.attrs.get("tirx.is_scheduled", False)
        and not tir.find(function.body, *_HANDWRITTEN)
    )


def _accumulates(block: Stmt) -> bool:
    reduces = any(axis.iter_type == axis.CommReduce for axis in block.iter_vars)
    is_half = any(_is_half(tir.buffer_of(written)) for written in block.writes)
    return reduces and is_half and any(map(_is_half, tir.find(block.body, *_ARITHMETIC)))


def _has_half_coordinates(function: PrimFunc) -> bool:
    indices = (index for load in tir.find(function.body, *tir.LOADS) for index in load.indices)
    return any(_is_half(node) for index in indices for node in tir.find(index, *_ARITHMETIC))


class _Widener:
    """Rebuilds the statements of one function with float32 in place of half precision."""

    def __init__(self) -> None:
        self._variables: dict[PrimExpr, PrimExpr] = {}

    def statement(self, node: Stmt) -> Stmt:
        value = self._expression(node.value)
        if isinstance(node, nodes.BufferStore):
            indices = [self._expression(index) for index in node.indices]
            return nodes.BufferStore(node.buffer, _cast(value, tir.dtype_of(node.buffer)), indices)
        if _is_half(node.var):
            self._variables[node.var] = nodes.Var(node.var.name, "float32")
        return nodes.Bind(self._variables.get(node.var, node.var), value)

    def _expression(self, expr: PrimExpr) -> PrimExpr:
        widen = self._expression
        dtype = "float32" if _is_half(expr) else tir.dtype_of(expr)
        if tir.kind(expr) in (*tir.BINARY, "Not", "Select"):
            return type(expr)(*map(widen, tir.operation(expr)[1]))
        if isinstance(expr, nodes.Cast):
            return _cast(widen(expr.value), dtype)
        if isinstance(expr, nodes.FloatImm):
            return nodes.FloatImm(dtype, expr.value)
        if isinstance(expr, nodes.Var):
            expr = self._variables.get(expr, expr)
        elif isinstance(expr, tir.LOADS):
            expr = nodes.BufferLoad(tir.buffer_of(expr), [widen(index) for index in expr.indices])
        elif isinstance(expr, tir.CALL) and not tir.is_call_of(expr, _BIT_LEVEL_CALLS):
            return tir.call_like(expr, dtype, [widen(argument) for argument in expr.args])
        return _cast(expr, dtype)


def _cast(expr: PrimExpr, dtype: str) -> PrimExpr:
    return expr if tir.dtype_of(expr) == dtype else nodes.Cast(dtype, expr)
