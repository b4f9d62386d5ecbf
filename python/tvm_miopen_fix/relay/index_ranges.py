"""Checks the indices that TVM's kernels would turn into others before a guard could see them.

A scatter flattens its indices, so one out of range lands in another row. `reverse_sequence` clamps.
"""

from collections.abc import Sequence
from functools import partial

from tvm import relay, te

from ..offload.checks import reporting_index
from ..offload.index_guards import describe_axes, wrapped_index
from ..tvm_compat.types import Expr, PrimExpr, TvmObject
from .custom_operators import checking_call
from .hooks import Types, hook_rewrite


def install() -> None:
    for name in ("scatter_elements", "scatter_nd"):
        hook_rewrite(name, partial(_checked_scatter, name))
    hook_rewrite("reverse_sequence", _checked_reversal)


def _checked_scatter(name: str, attrs: TvmObject, inputs: Sequence[Expr], types: Types) -> Expr:
    data, indices, updates = inputs
    if name == "scatter_elements":
        axes = [int(attrs.axis) % len(types[0].shape)]
    else:  # Relay's scatter_nd has its coordinates along the first axis, whose size is fixed.
        axes = list(range(int(types[1].shape[0])))
    where = describe_axes(name, axes, types[0].dtype, types[0].shape)

    def check(index: PrimExpr, at: Sequence[PrimExpr], x: te.Tensor) -> PrimExpr:
        return wrapped_index(index, [x.shape[axis] for axis in axes], at[0], where)

    if types[1].dtype == "uint64":  # As int64, a large one would count from the end.
        indices = relay.minimum(indices, relay.const(2**62, "uint64"))
    checked = checking_call(relay.cast(indices, "int64"), check, data)
    return relay.Call(relay.op.get(name), [data, checked, updates], attrs)


def _checked_reversal(attrs: TvmObject, inputs: Sequence[Expr], types: Types) -> Expr:
    (data, lengths), axis = inputs, int(attrs.seq_axis) % len(types[0].shape)
    where = describe_axes("reverse_sequence", [axis], types[0].dtype, types[0].shape)

    def check(length: PrimExpr, _at: Sequence[PrimExpr], x: te.Tensor) -> PrimExpr:
        return reporting_index(length, te.any(length < 0, length > x.shape[axis]), length, where)

    checked = checking_call(relay.cast(lengths, "int64"), check, data)
    return relay.Call(relay.op.get("reverse_sequence"), [data, checked], attrs)
