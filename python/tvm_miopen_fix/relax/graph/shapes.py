"""Keeps symbolic shapes known across skip connections, and their reshapes free of cost."""

from collections.abc import Sequence
from dataclasses import replace

import tvm
from tvm import relax, te, topi

from ...tvm_compat import ir, tir
from ...tvm_compat.types import BlockBuilder, Expr, PrimExpr, Size
from ..rewriting import Rewriter

RESHAPES = ("reshape", "expand_dims", "squeeze", "flatten")
REGROUPS = "tvm_miopen_fix.regroups"  # An attribute of a kernel that regroups symbolic sizes.


def assume_sizes_agree(call: Expr, rewriter: Rewriter) -> Expr | None:
    """Has sizes that must be equal checked at run time, where TVM cannot prove that they are.

    An image that was halved and doubled has height `h // 2 * 2`. Joined with one of height `h`, as
    in U-Net or a feature pyramid, it would have no known shape, and nothing after it could compile.
    """
    name = ir.operator_name(call)
    if name not in ("concat", "add", "subtract", "multiply") or ir.tensor_info(call) is not None:
        return None
    given = rewriter.definition(call.args[0]) if name == "concat" else relax.Tuple(call.args)
    if not isinstance(given, relax.Tuple):
        return None
    operands = [rewriter.current(operand) for operand in given.fields]
    infos = [info for operand in operands if (info := ir.tensor_info(operand))]
    if len(infos) != len(operands) or len({len(info.shape) for info in infos}) != 1:
        return None

    joined_axis = int(call.attrs.axis or 0) % len(infos[0].shape) if name == "concat" else None
    common = [_computed(sizes) for sizes in zip(*(info.shape for info in infos), strict=True)]
    for index, info in enumerate(infos):
        shape = tuple(
            own if axis == joined_axis or isinstance(own, int) or size is None else size
            for axis, (own, size) in enumerate(zip(info.shape, common, strict=True))
        )
        if not ir.same_sizes(shape, info.shape):
            expected = replace(info, shape=shape).as_type()
            operands[index] = rewriter.builder_.match_cast(operands[index], expected)
    arguments = [relax.Tuple(operands)] if name == "concat" else operands
    return relax.Call(call.op, arguments, call.attrs)


def merge_reshapes(call: Expr, rewriter: Rewriter) -> Expr | None:
    """A rule for `rewrite`. Two in a row would be fused into a copy, where one is only a view."""
    if ir.operator_name(call) not in RESHAPES or (info := ir.tensor_info(call)) is None:
        return None
    source = call.args[0]
    while isinstance(source, relax.DataflowVar):
        if ir.operator_name(earlier := rewriter.definition(source)) not in RESHAPES:
            break
        source = earlier.args[0]
    if source.same_as(call.args[0]) or 0 in (n for n in info.shape if isinstance(n, int)):
        return None  # TVM would take a 0 for the old size.
    return relax.op.reshape(rewriter.current(source), relax.ShapeExpr(info.shape))


def legalize_reshape(builder: BlockBuilder, call: Expr) -> Expr:
    """Makes a kernel that can be fused. One that is not will become a view."""
    before, after = (ir.tensor_info(tensor) for tensor in (call.args[0], call))
    if before is None or after is None:
        return call
    sizes = [[size for size in info.shape if not ir.is_one(size)] for info in (before, after)]
    if all(isinstance(size, int) for size in sizes[0] + sizes[1]) or ir.same_sizes(*sizes):
        return builder.call_te(topi.reshape, call.args[0], relax.ShapeExpr(after.shape))

    # TVM's formula divides by all sizes, which takes minutes to simplify.
    def reshape(x: te.Tensor, shape: Sequence[Size]) -> te.Tensor:
        own = list(map(tir.plain_size, x.shape))
        return te.compute(shape, lambda *at: x(*regrouped(at, shape, own)), "reshape")

    return builder.call_te(
        reshape, call.args[0], list(after.shape), primfunc_attrs={REGROUPS: True}
    )


def regrouped(
    index: Sequence[PrimExpr], shape: Sequence[Size], wanted: Sequence[Size]
) -> list[PrimExpr]:
    """Returns the index of an element after a reshape. Axes that stay need no arithmetic."""
    own, other = ([k for k, n in enumerate(s) if not ir.is_one(n)] for s in (shape, wanted))
    result = [tir.int64(0)] * len(wanted)
    for end in (0, -1):
        while own and other and ir.same_sizes([shape[own[end]]], [wanted[other[end]]]):
            result[other.pop(end)] = index[own.pop(end)]
    position = tir.int64(0)
    for axis in own:
        position = position * shape[axis] + index[axis]
    for axis, at in zip(other, tir.unflattened(position, [wanted[k] for k in other]), strict=True):
        result[axis] = at
    return result


def _computed(sizes: tuple[Size, ...]) -> Size | None:
    """The size for all to agree on. TVM would take a cast to a bare symbol as its definition."""
    return next((size for size in sizes if not isinstance(size, int | tvm.tirx.Var)), None)
