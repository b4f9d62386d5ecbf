"""Checks each index of a scatter against its own axis.

TVM's kernels flatten the indices first, so one out of range would land in another row.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import tvm
from tvm import relay
from tvm.target import Target

from ..offload.index_guards import FAR_OUTSIDE
from ..tvm_compat.types import Expr, TvmObject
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
    size = relay.const(np.array(sizes, "int64").reshape(-1, *[1] * (len(index_shape) - 1)), "int64")
    data, indices, updates = inputs
    indices, zero = relay.cast(indices, "int64"), relay.const(0, "int64")
    wrapped = relay.where(relay.less(indices, zero), indices + size, indices)
    inside = relay.logical_and(relay.greater_equal(wrapped, zero), relay.less(wrapped, size))
    checked = relay.where(inside, wrapped, relay.const(FAR_OUTSIDE, "int64"))
    return relay.Call(relay.op.get(name), [data, checked, updates], attrs)
