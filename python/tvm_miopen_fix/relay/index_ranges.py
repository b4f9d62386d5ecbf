"""Checks the indices that TVM's kernels would turn into others before a guard could see them.

A scatter flattens its indices, so one out of range lands in another row. `reverse_sequence` clamps.
"""

from collections.abc import Sequence
from functools import partial

from tvm import relay, te

from ..offload.checks import reporting_index
from ..offload.index_guards import describe_axes, wrapped_index
from ..tvm_compat.types import Expr, PrimExpr, TvmObject
from .custom_operators import elementwise_call
from .hooks import Types, legalize_on_rocm, static_shape


def install() -> None:
    for name in ("scatter_elements", "scatter_nd"):
        legalize_on_rocm(name, partial(_checked_scatter, name))
    legalize_on_rocm("reverse_sequence", _checked_reversal)


def _checked_scatter(
    name: str, attrs: TvmObject, inputs: Sequence[Expr], types: Types
) -> Expr | None:
    shape, index_shape = map(static_shape, types[:2])
    # Relay's scatter_nd has its coordinates along the first axis of the indices.
    sizes = shape[: index_shape[0]] if name == "scatter_nd" else [shape[int(attrs.axis)]]
    if None in sizes or (name == "scatter_nd" and index_shape[0] is None):
        return None
    data, indices, updates = inputs
    axes = range(len(sizes)) if name == "scatter_nd" else [int(attrs.axis) % len(shape)]
    where = describe_axes(name, axes, types[0].dtype, types[0].shape)
    limits = [size for size in sizes if size is not None]

    def check(index: PrimExpr, *at: PrimExpr) -> PrimExpr:
        return wrapped_index(index, limits, at[0], where)

    checked = elementwise_call("check", relay.cast(indices, "int64"), check)
    return relay.Call(relay.op.get(name), [data, checked, updates], attrs)


def _checked_reversal(attrs: TvmObject, inputs: Sequence[Expr], types: Types) -> Expr | None:
    if (size := static_shape(types[0])[int(attrs.seq_axis)]) is None:
        return None
    where = f"reverse_sequence, whose lengths must lie between 0 and {size}"

    def check(length: PrimExpr, *_: PrimExpr) -> PrimExpr:
        return reporting_index(length, te.any(length < 0, length > size), length, where)

    lengths = elementwise_call("check", relay.cast(inputs[1], "int64"), check)
    return relay.Call(relay.op.get("reverse_sequence"), [inputs[0], lengths], attrs)
