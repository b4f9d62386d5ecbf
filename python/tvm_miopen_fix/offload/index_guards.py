"""Keeps each load and store whose index comes from data inside its tensor.

This works on TIR, so it covers every gather and scatter, whichever operator or front end made it.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..tvm_compat import tir
from ..tvm_compat.tir import nodes
from ..tvm_compat.types import PrimExpr, Size, Stmt, TvmObject
from .checks import reporting_index
from .report import plain_sizes

# An index that stays outside every tensor when it is wrapped again, or flattened.
FAR_OUTSIDE = -(1 << 33)


def wrapped_index(index: PrimExpr, sizes: Sequence[Size], column: Size, where: str) -> PrimExpr:
    """Checks an index into an axis of `sizes[column]`, and makes it count from the axis's start.

    One that is out of range becomes `FAR_OUTSIDE`, for the guards to catch.
    """
    size = tir.int64(sizes[0])
    for position, other in enumerate(sizes[1:], 1):
        size = nodes.Select(tir.int64(column) >= position, tir.int64(other), size)
    given, index = index, index.astype("int64")
    inside = nodes.all(index >= -size, index < size)
    if tir.dtype_of(given) == "uint64":  # The cast makes a large one negative.
        inside = given < size.astype("uint64")
    wrapped = nodes.Select(index < 0, index + size, index)
    safe = nodes.Select(inside, wrapped, tir.int64(FAR_OUTSIDE))
    return reporting_index(safe, nodes.Not(inside), index, where)


def describe_axes(node: str, axes: Sequence[int], dtype: str, shape: Sequence[Size]) -> str:
    """Returns how an error names the place of an index."""
    sizes = ", ".join(str(tir.plain_size(size)) for size in shape)
    return f"{node}, along axis {' or '.join(map(str, axes))} of {dtype}[{plain_sizes(sizes)}]"


def guard_indices(body: Stmt, node: str | None = None) -> Stmt:
    """Makes a load outside its tensor give `marker`, and drops a store outside its tensor.

    With a `node` to name, either is an error too. That is for indices that have no check yet.
    The buffers must not be flattened yet. If no index comes from data, `body` itself is returned.
    """
    guard = _Guard(body, node)
    accesses = tir.find(body, *tir.LOADS, nodes.BufferStore)
    if all(guard.condition(access) is None for access in accesses):
        return body
    kinds: tuple[type, ...] = (*tir.LOADS, tir.CALL, nodes.BufferStore, nodes.Evaluate)
    return tir.rewrite(body, kinds, guard.replace)


def marker(dtype: str) -> PrimExpr:
    """What a load outside its tensor gives: NaN, or the integer that is farthest from zero."""
    if "float" in dtype:
        return nodes.FloatImm(dtype, math.nan)
    if dtype == "bool":
        return nodes.const(False, dtype)
    if np.dtype(dtype).kind == "u":
        return nodes.max_value(dtype)
    return nodes.min_value(dtype)


def _is_tensor(buffer: TvmObject) -> bool:
    return not hasattr(buffer, "scope") or buffer.scope() in ("", "global")


class _Guard:
    """Guards the accesses of one function."""

    def __init__(self, body: Stmt, node: str | None) -> None:
        self._node = node
        self._holding_data: set[TvmObject] = set()  # Variables, and buffers of a thread or a block.
        self._address_conditions: list[PrimExpr] = []
        assignments = [
            (node.buffer if isinstance(node, nodes.BufferStore) else node.var, node.value)
            for node in tir.find(body, tir.BINDING, nodes.Let, nodes.BufferStore)
            if not (isinstance(node, nodes.BufferStore) and _is_tensor(node.buffer))
        ]
        while found := {
            holder
            for holder, value in assignments
            if holder not in self._holding_data and self._comes_from_data(value)
        }:
            self._holding_data |= found

    def _comes_from_data(self, expr: PrimExpr) -> bool:
        if isinstance(expr, nodes.IntImm):
            return False
        if isinstance(expr, nodes.Var):
            return expr in self._holding_data
        for node in tir.find(expr, *tir.LOADS, nodes.Var):
            holder = tir.buffer_of(node) if isinstance(node, tir.LOADS) else node
            if holder in self._holding_data or (holder is not node and _is_tensor(holder)):
                return True
        return False

    def condition(self, access: TvmObject) -> PrimExpr | None:
        """When a load or a store is inside its tensor. None if it needs no guard."""
        buffer = tir.buffer_of(access)
        if not _is_tensor(buffer):
            return None
        bounds = []
        for axis, (index, size) in enumerate(zip(access.indices, buffer.shape, strict=True)):
            if self._comes_from_data(index) and "x" not in tir.dtype_of(index):  # Not a vector.
                wide = index.astype("int64")
                inside: PrimExpr = nodes.And(wide >= 0, wide < size.astype("int64"))
                if self._node is not None:
                    where = describe_axes(self._node, [axis], str(buffer.dtype), buffer.shape)
                    inside = reporting_index(inside, nodes.Not(inside), wide, where)
                bounds.append(inside)
        return functools.reduce(nodes.And, bounds) if bounds else None

    def replace(self, node: TvmObject) -> TvmObject:
        if isinstance(node, tir.CALL):
            return self._unguarded_address(node)
        if isinstance(node, tir.LOADS):
            inside = self.condition(node)
            if inside is None:
                return node
            return nodes.if_then_else(inside, node, marker(tir.dtype_of(node)))
        conditions, self._address_conditions = self._address_conditions, []
        if isinstance(node, nodes.BufferStore) and (inside := self.condition(node)) is not None:
            conditions.append(inside)
        if not conditions:
            return node
        return nodes.IfThenElse(functools.reduce(nodes.And, conditions), node, None)

    def _unguarded_address(self, call: PrimExpr) -> PrimExpr:
        """An atomic update takes an element's address. The guard moves to its statement."""
        if not (
            tir.is_call_of(call, ["address_of"]) and tir.is_call_of(call.args[0], ["if_then_else"])
        ):
            return call
        inside, load, _ = call.args[0].args
        self._address_conditions.append(inside)
        return nodes.address_of(load)
