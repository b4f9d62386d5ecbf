"""Keeps the constants that a model computes from using up the compiler's memory."""

import math
from dataclasses import replace

from ...tvm_compat import ir
from ..node_limits import folded_shape, has_only_constants
from .operation import RelaxOperation

_READS_NO_ELEMENTS = ("Identity", "Shape", "Size")


def within_budget(op: RelaxOperation) -> RelaxOperation:
    """Returns the node as it is if it may be computed while compiling, or else for the GPU."""
    if not op.has(0) or op.op_type in _READS_NO_ELEMENTS or not has_only_constants(op):
        return op
    if op.program.folding.spend(math.prod(map(int, folded_shape(op)))):
        return op
    first = op.input(0)
    hidden = op.tensor(ir.view_of(first.expr, list(map(int, first.shape)), first.dtype))
    return replace(op, given=[hidden, *op.given[1:]])
