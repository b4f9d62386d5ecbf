"""Converts MatMul and Gemm to the two forms of product that Relay's strategies offload."""

import numpy as np

from ....tvm_compat.releases import RELAY
from ....tvm_compat.tir import product
from ....tvm_compat.types import Size
from ...relay.operation import RelayOperation
from ..gemm import scaled_product
from ..operation import Results
from ..registry import converts
from ..tensor import Tensor


@converts("MatMul", on=RELAY)
def _matrix_product(op: RelayOperation) -> Results:
    a, b = op.inputs
    op.require(a.rank > 0 and b.rank > 0, "needs inputs that are not scalars")
    columns = b.shape[-1:] if b.rank > 1 else ()
    b = op.with_shape(b, [*b.shape[:-2], a.shape[-1], *columns])
    batch = np.broadcast_shapes(*(tuple(map(int, x.shape[:-2])) for x in (a, b)))
    shape, depth = [*batch, *a.shape[-2:-1], *columns], a.shape[-1]
    if depth == 0 or 0 in shape:
        return op.filled(shape, 0, a.dtype)
    if product(b.shape[:-2]) == 1:
        rows = _shaped(a, product(a.shape[:-1]), depth)
        result = op.apply("nn.dense", [rows, _shaped(b, depth, product(columns)).transpose(1, 0)])
    else:
        a = a if a.rank > 1 else a.reshape([1, depth])
        factors = [_stacked(op, a, batch), _stacked(op, b, batch).transpose(0, 2, 1)]
        result = op.apply("nn.batch_matmul", factors)
    return _shaped(result, *shape)


def _stacked(op: RelayOperation, x: Tensor, batch: tuple[int, ...]) -> Tensor:
    """Returns one matrix for each entry of the batch."""
    if product(x.shape[:-2]) != product(batch):
        x = op.apply("broadcast_to", [x], [*batch, *x.shape[-2:]])
    return _shaped(x, product(batch), *x.shape[-2:])


def _shaped(x: Tensor, *shape: Size) -> Tensor:
    """Nothing after a reshape can be fused into a product, so a needless one is left out."""
    return x if x.shape == shape else x.reshape(shape)


@converts("Gemm", on=RELAY)
def _general_product(op: RelayOperation) -> Results:
    a, b = op.input(0), op.input(1)
    if a.rank > 2 and not op.attribute("transA", 0):  # Old exporters leave out the Flatten.
        a = op.call("Flatten", a)
    op.require(a.rank == b.rank == 2, "needs two matrices")
    a = a.transpose(1, 0) if op.attribute("transA", 0) else a
    b = b if op.attribute("transB", 0) else b.transpose(1, 0)
    b, shape = op.with_shape(b, [b.shape[0], a.shape[1]]), [a.shape[0], b.shape[0]]

    def multiply(a: Tensor, b: Tensor) -> Tensor:
        is_empty = 0 in (*a.shape, *b.shape)
        return op.filled(shape, 0, a.dtype) if is_empty else op.apply("nn.dense", [a, b])

    return op.with_shape(scaled_product(op, a, b, multiply), shape)
