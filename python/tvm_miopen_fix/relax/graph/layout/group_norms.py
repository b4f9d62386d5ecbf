"""Lets a group norm, as PyTorch exports it, run channels-last.

PyTorch writes an instance norm of the data reshaped to [batch, groups, rest]. That merges a
group's channels with the pixels, which are not next to each other in a channels-last tensor.
"""

import math

from tvm import relax

from ....tvm_compat import ir, tir
from ....tvm_compat.types import Expr
from ...rewriting import Rewriter


def keep_channels_apart(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule that normalises [batch, groups, channels of a group, pixels], to the same effect."""
    if ir.operator_name(call) != "reshape" or not rewriter.has_one_user(call.args[0]):
        return None
    norm = rewriter.definition(call.args[0])
    if ir.operator_name(norm) != "nn.instance_norm" or not rewriter.has_one_user(norm.args[0]):
        return None
    merge = rewriter.definition(norm.args[0])
    if ir.operator_name(merge) != "reshape":
        return None
    before, grouped = ir.tensor_info(merge.args[0]), ir.tensor_info(merge)
    if not before or not grouped or len(before.shape) < 3 or len(grouped.shape) != 3:
        return None
    (batch, channels, *image), groups, attrs = before.shape, grouped.shape[1], norm.attrs
    if not (isinstance(channels, int) and isinstance(groups, int) and groups) or channels % groups:
        return None
    is_usual = int(attrs.channel_axis) == 1 and list(map(int, attrs.axes)) == [2]
    if not is_usual or not ir.same_sizes([batch], grouped.shape[:1]):
        return None
    pixels = math.prod(image)
    pixels = pixels if isinstance(pixels, int) else tir.analysis().Analyzer().simplify(pixels)
    data, *affine = map(rewriter.current, (merge.args[0], *norm.args[1:]))
    apart = relax.op.reshape(data, [batch, groups, channels // groups, pixels])
    options = (attrs.epsilon, attrs.center, attrs.scale)
    normalised = relax.op.nn.instance_norm(apart, *affine, 1, [2, 3], *options)
    return relax.op.reshape(normalised, rewriter.current(call.args[1]))
