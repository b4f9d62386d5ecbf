"""Wraps negative indices, and turns an index out of range into an error.

One small kernel goes before each gather and scatter. It sets a flag in the host's memory, which the
runtime reads when it next waits for the stream. So nothing waits for it, and it can be captured.
"""

from collections.abc import Sequence

import numpy as np
from tvm import relax, te, tirx

from ...errors import SetupError
from ...offload.index_guards import FAR_OUTSIDE
from ...support.arrays import Array
from ...tvm_compat import ir, tir
from ...tvm_compat.types import BlockBuilder, Expr, PrimExpr, Size
from ..kernels import launches
from ..kernels.launches import GlobalArray
from ..rewriting import Rewriter

# Exported libraries call this by name, with (indices, description). It returns the flag.
FLAG_FUNCTION = "tvm_miopen_fix.index_fault_flag"

_FLAG = ir.TensorInfo((2,), "int64")  # Whether an index was out of range, and which.
_AXES, _DESCRIPTION = "tvm_miopen_fix.indexed_axes", "tvm_miopen_fix.indexing_node"


def wrap_indices(
    builder: BlockBuilder, data: Expr, indices: Expr, axes: Sequence[int], node: str
) -> Expr:
    """Makes indices count from the start of their axes, and one out of range very negative.

    With several `axes` of `data`, the last axis of `indices` has an index for each. The ROCm
    pipeline adds the error, which names `node`.
    """

    def wrap_indices(data: te.Tensor, indices: te.Tensor) -> te.Tensor:
        return te.compute(indices.shape, lambda *at: _wrapped(indices(*at), data.shape, axes, at))

    attributes = {_AXES: ",".join(map(str, axes)), _DESCRIPTION: node}
    return builder.emit_te(wrap_indices, data, indices, primfunc_attrs=attributes)


def wrap_operators_indices(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite` that puts `wrap_indices` before Relax's own indexing operators."""
    name = ir.operator_name(call)
    if name in ("index_tensor", "index_put"):
        listed = rewriter.definition(call.args[1])
        if not isinstance(listed, relax.Tuple):
            return None
        indices: Expr = relax.Tuple(
            [_checked(call, field, [axis], rewriter) for axis, field in enumerate(listed.fields)]
        )
    elif axes := _indexed_axes(call):
        indices = _checked(call, call.args[1], axes, rewriter)
    else:
        return None
    operands = [rewriter.current(operand) for operand in call.args]
    return relax.Call(call.op, [operands[0], indices, *operands[2:]], call.attrs)


def report_bad_indices(call: Expr, rewriter: Rewriter) -> Expr | None:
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

    def check(data: GlobalArray, given: GlobalArray, flag: GlobalArray, out: GlobalArray) -> None:
        with launches.threads_over(given.shape) as at:
            out[at] = wrapped = _wrapped(given(*at), data.shape, axes, at)
            with launches.when(wrapped < 0):
                flag[1], flag[0] = given(*at), 1

    result = ir.TensorInfo(ir.known_info(indices).shape, "int64")
    return launches.call(builder, "check_indices", check, [data, indices, flag], [result])


def _describe(node: str, data: Expr, axes: Sequence[int]) -> str:
    return f"{node}, along axis {' or '.join(map(str, axes))} of {ir.tensor_info(data)}"


def _indexed_axes(call: Expr) -> Sequence[int]:
    """Returns the axes of the first operand that the second indexes, unless those are clipped."""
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


def _checked(call: Expr, operand: Expr, axes: Sequence[int], rewriter: Rewriter) -> Expr:
    data, indices = rewriter.current(call.args[0]), rewriter.current(operand)
    data_info, info = ir.tensor_info(data), ir.tensor_info(indices)
    if data_info is None or info is None or "int" not in info.dtype:
        return indices
    node, sizes = str(ir.operator_name(call)), [data_info.shape[axis] for axis in axes]
    if ir.is_constant(indices) and all(isinstance(size, int) for size in sizes):
        return _wrapped_constant(
            ir.constant_array(indices), list(map(int, sizes)), _describe(node, data, axes)
        )
    if node == "take" and ir.operator_name(rewriter.definition(operand)) == "where":
        # TVM's importers wrap with `where`. What is still negative must not be wrapped again.
        still_negative = relax.op.less(indices, relax.const(0, info.dtype))
        wide = relax.op.astype(indices, "int64")
        indices = rewriter.builder_.emit(
            relax.op.where(still_negative, relax.const(FAR_OUTSIDE, "int64"), wide)
        )
    return wrap_indices(rewriter.builder_, data, indices, axes, node)


def _wrapped_constant(indices: Array, sizes: Sequence[int], description: str) -> Expr:
    rows = indices.astype("int64").reshape(-1, len(sizes))
    if (outside := rows[(rows < np.negative(sizes)) | (rows >= sizes)]).size:
        raise SetupError(f"The constant index {outside[0]} is out of range in {description}.")
    return relax.const(np.where(rows < 0, rows + sizes, rows).reshape(indices.shape), "int64")


def _wrapped(
    index: PrimExpr, shape: Sequence[Size], axes: Sequence[int], at: Sequence[PrimExpr]
) -> PrimExpr:
    size = tir.int64(shape[axes[0]])
    for position, axis in enumerate(axes[1:], 1):
        size = tirx.Select(at[-1] >= position, tir.int64(shape[axis]), size)
    index = index.astype("int64")
    inside = tirx.all(index + size >= 0, index < size)
    wrapped = tirx.Select(index < 0, index + size, index)
    return tirx.Select(inside, wrapped, tirx.const(FAR_OUTSIDE, "int64"))
