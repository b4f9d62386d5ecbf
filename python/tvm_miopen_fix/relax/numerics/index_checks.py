"""Wraps negative indices, and turns an index out of range into an error.

One small kernel goes before each gather and scatter. It sets a flag in the host's memory, which the
runtime reads when it next waits for the stream. So nothing waits for it, and it can be captured.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tvm import relax, te, tirx

from ...errors import SetupError
from ...offload.index_guards import FAR_OUTSIDE
from ...tvm_compat import ir
from ..rewriting import Rewriter

# Exported libraries call this by name, with (indices, description). It returns the flag.
FLAG_FUNCTION = "tvm_miopen_fix.index_fault_flag"

_FLAG = ir.TensorInfo((2,), "int64")  # Whether an index was out of range, and which.
_THREADS = 64
_AXES, _DESCRIPTION = "tvm_miopen_fix.indexed_axes", "tvm_miopen_fix.indexing_node"


def wrap_indices(builder: Any, data: Any, indices: Any, axes: Sequence[int], node: str) -> Any:
    """Makes indices count from the start of their axes. The ROCm pipeline adds the error.

    Args:
        builder: The `BlockBuilder` to emit into.
        data: The tensor that is indexed.
        indices: A tensor of integers. With several `axes`, its last axis has one for each.
        axes: The axes of `data` that are indexed.
        node: How the error names the operator.

    Returns:
        An int64 tensor of the same shape. An index out of range has become very negative.
    """

    def wrap_indices(data: Any, indices: Any) -> Any:
        return te.compute(indices.shape, lambda *at: _wrapped(indices(*at), data, axes, at))

    attributes = {_AXES: ",".join(map(str, axes)), _DESCRIPTION: node}
    return builder.emit_te(wrap_indices, data, indices, primfunc_attrs=attributes)


def wrap_operators_indices(call: Any, rewriter: Rewriter) -> Any:
    """A rule for `rewrite` that puts `wrap_indices` before Relax's own indexing operators."""
    name = ir.operator_name(call)
    if name in ("index_tensor", "index_put"):
        listed = rewriter.definition(call.args[1])
        if not isinstance(listed, relax.Tuple):
            return None
        indices = relax.Tuple(
            [_checked(call, field, [axis], rewriter) for axis, field in enumerate(listed.fields)]
        )
    elif axes := _indexed_axes(call):
        indices = _checked(call, call.args[1], axes, rewriter)
    else:
        return None
    operands = [rewriter.current(operand) for operand in call.args]
    return relax.Call(call.op, [operands[0], indices, *operands[2:]], call.attrs)


def report_bad_indices(call: Any, rewriter: Rewriter) -> Any:
    """A rule for `rewrite` that makes each kernel from `wrap_indices` set the flag."""
    if ir.operator_name(call) != "call_tir":
        return None
    builder = rewriter.builder_
    attributes = builder.get()[call.args[0]].attrs
    if _AXES not in attributes:
        return None
    axes = [int(axis) for axis in str(attributes[_AXES]).split(",")]
    data, indices = (rewriter.current(operand) for operand in call.args[1].fields[:2])
    description = _describe(str(attributes[_DESCRIPTION]), data, axes)
    flag = builder.emit(ir.call_pure_packed(FLAG_FUNCTION, (indices, description), _FLAG))

    def check_indices(data: Any, indices: Any, flag: Any) -> Any:
        body = functools.partial(_checking_kernel, axes)
        return te.extern([indices.shape], [data, indices, flag], body, dtype="int64")

    scheduled = {"tirx.is_scheduled": True, "op_pattern": 8}  # TVM's kOpaque.
    return builder.call_te(check_indices, data, indices, flag, primfunc_attrs=scheduled)


def _describe(node: str, data: Any, axes: Sequence[int]) -> str:
    return f"{node}, along axis {' or '.join(map(str, axes))} of {ir.tensor_info(data)}"


def _indexed_axes(call: Any) -> Sequence[int]:
    """Those of the first operand that the second indexes. Empty if the operator clips them."""
    name = ir.operator_name(call)
    if name not in ("take", "gather_elements", "scatter_elements", "gather_nd", "scatter_nd"):
        return ()
    data, indices = map(ir.tensor_info, call.args[:2])
    if data is None or indices is None or (name == "take" and call.attrs.mode != "fast"):
        return ()
    if name in ("gather_nd", "scatter_nd"):
        first, count = int(getattr(call.attrs, "batch_dims", 0)), indices.shape[-1]
        return range(first, first + count) if isinstance(count, int) else ()
    if call.attrs.axis is None:
        return [0] if len(data.shape) == 1 else ()
    return [int(call.attrs.axis) % len(data.shape)]


def _checked(call: Any, operand: Any, axes: Sequence[int], rewriter: Rewriter) -> Any:
    data, indices = rewriter.current(call.args[0]), rewriter.current(operand)
    data_info, info = ir.tensor_info(data), ir.tensor_info(indices)
    if data_info is None or info is None or "int" not in info.dtype:
        return indices
    node, sizes = str(ir.operator_name(call)), [data_info.shape[axis] for axis in axes]
    if ir.is_constant(indices) and all(isinstance(size, int) for size in sizes):
        return _wrapped_constant(ir.constant_array(indices), sizes, _describe(node, data, axes))
    if node == "take" and ir.operator_name(rewriter.definition(operand)) == "where":
        # TVM's importers wrap with `where`. What is still negative must not be wrapped again.
        still_negative = relax.op.less(indices, relax.const(0, info.dtype))
        wide = relax.op.astype(indices, "int64")
        indices = rewriter.builder_.emit(
            relax.op.where(still_negative, relax.const(FAR_OUTSIDE, "int64"), wide)
        )
    return wrap_indices(rewriter.builder_, data, indices, axes, node)


def _wrapped_constant(indices: Any, sizes: Sequence[int], description: str) -> Any:
    rows = indices.astype("int64").reshape(-1, len(sizes))
    if (outside := rows[(rows < np.negative(sizes)) | (rows >= sizes)]).size:
        raise SetupError(f"The constant index {outside[0]} is out of range in {description}.")
    return relax.const(np.where(rows < 0, rows + sizes, rows).reshape(indices.shape), "int64")


def _wrapped(index: Any, data: Any, axes: Sequence[int], at: Sequence[Any]) -> Any:
    size = data.shape[axes[0]].astype("int64")
    for position, axis in enumerate(axes[1:], 1):
        size = tirx.Select(at[-1] >= position, data.shape[axis].astype("int64"), size)
    index = index.astype("int64")
    inside = tirx.all(index + size >= 0, index < size)
    wrapped = tirx.Select(index < 0, index + size, index)
    return tirx.Select(inside, wrapped, tirx.const(FAR_OUTSIDE, "int64"))


def _checking_kernel(axes: Sequence[int], inputs: Any, outputs: Any) -> Any:
    (data, indices, flag), (result,) = inputs, outputs

    def check(flat: Any) -> Any:
        at: list[Any] = []
        for size in reversed(indices.shape):
            at, flat = [flat % size, *at], flat // size
        index = tirx.BufferLoad(indices, at)
        raise_flag = [
            tirx.BufferStore(flag, index.astype("int64"), [1]),
            tirx.BufferStore(flag, tirx.const(1, "int64"), [0]),
        ]
        wrapped = _wrapped(index, data, axes, at)
        report = tirx.IfThenElse(wrapped < 0, tirx.SeqStmt(raise_flag), None)
        return tirx.SeqStmt([tirx.BufferStore(result, wrapped, at), report])

    return _with_a_thread_for_each(math.prod(indices.shape, start=tirx.const(1, "int64")), check)


def _with_a_thread_for_each(count: Any, statement: Callable[[Any], Any]) -> Any:
    block, thread = tirx.Var("block", "int64"), tirx.Var("thread", "int64")
    flat, zero = block * _THREADS + thread, tirx.const(0, "int64")
    body = tirx.IfThenElse(flat < count, statement(flat), None)
    for variable, extent, tag in (
        (thread, tirx.const(_THREADS, "int64"), "threadIdx.x"),
        (block, tirx.max((count + (_THREADS - 1)) // _THREADS, 1), "blockIdx.x"),
    ):
        axis = tirx.IterVar(None, tirx.Var(tag, "int64"), tirx.IterVar.ThreadIndex, tag)
        body = tirx.For(variable, zero, extent, tirx.ForKind.THREAD_BINDING, body, axis)
    return body
