"""Checks each index of a scatter against its own axis.

TVM's kernels flatten the indices first, so one out of range would land in another row.
"""

from collections.abc import Sequence
from functools import partial

import tvm
from tvm import relay
from tvm.target import Target

from ..offload.index_guards import describe_axes, wrapped_index
from ..tvm_compat.types import Expr, TvmObject
from .flags import checking
from .hooks import ABOVE_TVM, Types, static_shape


def install() -> None:
    for name in ("scatter_elements", "scatter_nd"):
        tvm.ir.register_op_attr(name, "FTVMLegalize", partial(_legalize, name), level=ABOVE_TVM)


def _legalize(name: str, attrs: TvmObject, inputs: Sequence[Expr], types: Types) -> Expr | None:
    target = Target.current(allow_none=True)
    shape, index_shape = map(static_shape, types[:2])
    if target is None or target.kind.name != "rocm":
        return None
    # Relay's scatter_nd has its coordinates along the first axis of the indices.
    sizes = shape[: index_shape[0]] if name == "scatter_nd" else [shape[int(attrs.axis)]]
    if None in sizes or (name == "scatter_nd" and index_shape[0] is None):
        return None
    data, indices, updates = inputs
    axes = range(len(sizes)) if name == "scatter_nd" else [int(attrs.axis) % len(shape)]
    where = describe_axes(name, axes, types[0].dtype, types[0].shape)
    limits = [size for size in sizes if size is not None]
    checked = checking(
        relay.cast(indices, "int64"), lambda index, *at: wrapped_index(index, limits, at[0], where)
    )
    return relay.Call(relay.op.get(name), [data, checked, updates], attrs)
