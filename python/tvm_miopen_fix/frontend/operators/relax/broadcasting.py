"""Makes the symbolic sizes of an operator's operands agree, and converts Expand and Tile.

An image that was halved and doubled has the height `h // 2 * 2`. Added to one of height `h`, as in
a feature pyramid, it would have no shape in TVM, and nothing after it could be compiled.
"""

from dataclasses import replace

import numpy as np
from tvm import relax, te

from ....tvm_compat.releases import RELAX
from ....tvm_compat.types import PrimExpr
from ...onnx.graph import BROADCASTING
from ...relax.operation import RelaxOperation
from ...relax.sizes.expressions import complexity
from ..operation import Results
from ..registry import converts
from ..scalars import Index
from ..tensor import Tensor
from .filling import is_small, moved_ahead


def with_agreeing_operands(op: RelaxOperation) -> RelaxOperation:
    """Returns the node with operands whose sizes TVM can match."""
    if op.domain or op.op_type not in (*BROADCASTING, "MatMul", "Gemm"):
        return op
    return replace(
        op, given=op.broadcast(*op.inputs) if op.op_type in BROADCASTING else _factors(op)
    )


def _factors(op: RelaxOperation) -> list[Tensor]:
    left, right = op.input(0), op.input(1)
    shapes = [list(left.shape), list(right.shape)]
    if len(shapes[0]) > 2 or len(shapes[1]) > 2:
        batch = op.common_shape(shapes[0][:-2], shapes[1][:-2])
        left, right = (op.fit(x, [*batch, *x.shape[-2:]]) for x in (left, right))
        shapes = [list(left.shape), list(right.shape)]
    axes = (
        0 if op.attribute("transA", 0) else -1,
        -1 if op.attribute("transB", 0) or len(shapes[1]) == 1 else -2,
    )
    depth = min(shapes[0][axes[0]], shapes[1][axes[1]], key=complexity)
    shapes[0][axes[0]] = shapes[1][axes[1]] = depth
    factors = [op.restated(left, shapes[0]), op.restated(right, shapes[1])]
    if op.has(2):
        product = [shapes[0][-1 - axes[0]], shapes[1][-3 - axes[1]]]
        factors.append(op.fit(op.input(2), op.common_shape(product, op.input(2).shape)))
    return factors


@converts("Where", on=RELAX)
def _where(op: RelaxOperation) -> Results:
    return op.apply("where", op.inputs)


@converts("Equal", on=RELAX)
def _equal(op: RelaxOperation) -> Results:
    if op.input(0).dtype == "bool":  # TVM would compare them as floats, which LLVM refuses.
        return op.apply("logical_xor", op.inputs).apply("logical_not")
    return op.convert_with_tvm(*op.inputs)


@converts("Expand", on=RELAX)
def _expand(op: RelaxOperation) -> Results:
    shape = op.common_shape(op.input(0).shape, op.simplified(op.sizes(1)))
    if is_small(shape) and (
        known := moved_ahead(op, lambda a: np.broadcast_to(a, list(map(int, shape))))
    ):
        return known
    data = op.fit(op.input(0), shape)
    if len(shape) == data.rank and all(map(op.same_size, data.shape, shape)):
        return data
    return op.apply("broadcast_to", [data], relax.ShapeExpr(shape))


@converts("Tile", on=RELAX)
def _tile(op: RelaxOperation) -> Results:
    repeats = op.sizes(1)
    op.require(len(repeats) == op.input(0).rank, "needs one repeat count for each axis")
    shape = op.simplified([n * size for n, size in zip(repeats, op.input(0).shape, strict=True)])
    if is_small([*repeats, *op.input(0).shape]) and (
        known := moved_ahead(op, lambda a: np.tile(a, repeats))
    ):
        return known
    repeated = [not op.same_size(count, 1) for count in repeats]

    def element(index: Index, data: te.Tensor) -> PrimExpr:
        parts = zip(index, data.shape, repeated, strict=True)
        return data(*(i % size if is_repeated else i for i, size, is_repeated in parts))

    return op.compute(shape, element, op.input(0))
