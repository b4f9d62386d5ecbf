"""Wraps negative indices, and turns an index out of range into an error.

One small kernel goes before each of Relax's gathers and scatters. A front end's own kernel has the
checks in its guards.
"""

from collections.abc import Sequence

import numpy as np
from tvm import relax, te, tirx

from ...errors import SetupError
from ...offload.checks import with_conditions
from ...offload.index_guards import FAR_OUTSIDE, describe_axes, guard_indices, wrapped_index
from ...support.arrays import Array
from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, IRModule, PrimExpr, PrimFunc
from ..kernels import launches
from ..rewriting import Rewriter

# An attribute of a kernel whose author has checked or clamped its indices.
INDICES_ARE_CHECKED = "tvm_miopen_fix.indices_are_checked"

_UNCHECKED = "tvm_miopen_fix.unchecked_indices"
# How the kernels start of those operators with indices that `wrap_operators_indices` leaves.
_UNCHECKED_OPERATORS = ("nll_loss", "roi_align", "roi_pool")


def mark_unchecked_kernels(mod: IRModule) -> IRModule:
    """Marks the kernels that a front end has written. It runs before operators become kernels."""
    mod = mod.clone()
    for name, function in mod.functions_items():
        if isinstance(function, tirx.PrimFunc) and not any(
            key in function.attrs for key in (INDICES_ARE_CHECKED, launches.MARK)
        ):
            mod[name] = function.with_attr(_UNCHECKED, True)
    return mod


def guard_kernels(mod: IRModule) -> IRModule:
    """Keeps every kernel inside its tensors, and checks unchecked indices. It suits any target."""
    mod = mod.clone()
    for name, function in mod.functions_items():
        if not isinstance(function, tirx.PrimFunc):
            continue
        body = guard_indices(function.body)
        if not body.same_as(function.body) and _needs_checks(name.name_hint, function):
            body = with_conditions(guard_indices(function.body, name.name_hint))
        mod[name] = function.with_body(body)
    return mod


def _needs_checks(name: str, function: PrimFunc) -> bool:
    if _UNCHECKED not in function.attrs:
        return name.startswith(_UNCHECKED_OPERATORS)
    # TVM reduces across threads only where the reduction's body is a plain update.
    is_scheduled = any(
        loop.thread_binding is not None for loop in tir.find(function.body, tirx.For)
    )
    blocks = (node for node in tir.find(function.body) if tir.kind(node) == "SBlock")
    return not (is_scheduled and any(block.init is not None for block in blocks))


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
    axis = call.attrs.axis  # Only `take` from a vector may lack one.
    return [0 if axis is None else int(axis) % len(data.shape)]


def _checked(call: Expr, operand: Expr, axes: Sequence[int], rewriter: Rewriter) -> Expr:
    data, indices = rewriter.current(call.args[0]), rewriter.current(operand)
    data_info, info = ir.tensor_info(data), ir.tensor_info(indices)
    if data_info is None or info is None or "int" not in info.dtype:
        return indices
    node, sizes = str(ir.operator_name(call)), [data_info.shape[axis] for axis in axes]
    where = describe_axes(node, axes, data_info.dtype, data_info.shape)
    if ir.is_constant(indices) and all(isinstance(size, int) for size in sizes):
        return _wrapped_constant(ir.constant_array(indices), list(map(int, sizes)), where)
    if node == "take" and ir.operator_name(rewriter.definition(operand)) == "where":
        # TVM's importers wrap with `where`. What is still negative must not be wrapped again.
        still_negative = relax.op.less(indices, relax.const(0, info.dtype))
        wide = relax.op.astype(indices, "int64")
        indices = rewriter.builder_.emit(
            relax.op.where(still_negative, relax.const(FAR_OUTSIDE, "int64"), wide)
        )

    def wrap_indices(data: te.Tensor, given: te.Tensor) -> te.Tensor:
        def element(*at: PrimExpr) -> PrimExpr:
            limits = [data.shape[axis] for axis in axes]
            return wrapped_index(given(*at), limits, at[-1] if at else 0, where)

        return te.compute(given.shape, element)

    return rewriter.builder_.emit_te(wrap_indices, data, indices)


def _wrapped_constant(indices: Array, sizes: Sequence[int], description: str) -> Expr:
    rows = indices.astype("int64").reshape(-1, len(sizes))
    given = indices.reshape(rows.shape)  # As int64, a large unsigned index is negative.
    if (outside := given[(given < np.negative(sizes)) | (given >= sizes)]).size:
        raise SetupError(f"The constant index {outside[0]} is out of range in {description}.")
    return relax.const(np.where(rows < 0, rows + sizes, rows).reshape(indices.shape), "int64")
