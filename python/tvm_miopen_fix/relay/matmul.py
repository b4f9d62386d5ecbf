"""Chooses the kernel of each matrix product, on every ROCm target.

TVM sends rocBLAS types that its runtime lacks. Its own kernels are wrong for one column, and do
not compile for some other shapes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import tvm
from tvm import relay, te, topi
from tvm.target import Target

from ..offload.products import MATMUL_FUNCTION
from ..tvm_compat.types import Size, TvmObject
from .hooks import Strategy, Tensors, single_strategy, static_shape

# The operands' type and the product's. Relay passes bfloat16 tensors under another type's name.
_ROCBLAS_TYPES = {("float32", "float32"), ("float16", "float16"), ("float16", "float32")}
_SMALLEST_TILED_SIZE = 16


def install() -> None:
    strategies = relay.op.strategy
    for operator in ("dense", "matmul", "batch_matmul"):
        generic = getattr(strategies, f"{operator}_strategy")
        generic.register("rocm", partial(_choose, operator), override=True)
    strategies.einsum_strategy.register("rocm", _einsum_strategy, override=True)


def _einsum_strategy(
    attrs: TvmObject, _inputs: Tensors, _out_type: TvmObject, _target: Target
) -> Strategy:
    """TVM's schedule leaves the sum on the host once anything is fused after it, such as a cast."""
    return single_strategy("einsum.rocm", lambda tensors: topi.einsum(attrs.equation, *tensors))


def _choose(
    operator: str, attrs: TvmObject, inputs: Tensors, out_type: TvmObject, target: Target
) -> Strategy:
    swaps = (False, True) if operator == "dense" else (attrs.transpose_a, attrs.transpose_b)
    product = _Product(bool(swaps[0]), bool(swaps[1]), out_type.dtype)
    a, b = inputs
    are_matrices = min(len(a.shape), len(b.shape)) >= 2 and a.dtype == b.dtype
    suits_rocblas = are_matrices and (operator == "batch_matmul" or len(b.shape) == 2)
    if "rocblas" in target.libs and suits_rocblas and (a.dtype, product.dtype) in _ROCBLAS_TYPES:
        return single_strategy(f"{operator}.rocblas", product.on_rocblas)
    if are_matrices and _fits_tvms_tiles(operator, product, inputs):
        tiled: Callable[..., Strategy] = getattr(
            relay.op.strategy.cuda, f"{operator}_strategy_cuda"
        )
        return tiled(attrs, inputs, out_type, target)
    return single_strategy(f"{operator}.rocm", product.by_element)


def _fits_tvms_tiles(operator: str, product: "_Product", inputs: Tensors) -> bool:
    a, b = inputs
    sizes = [static_shape(tensor) for tensor in inputs]
    return (
        operator != "matmul"
        and (product.swap_a, product.swap_b) == (False, True)
        and len(a.shape) == len(b.shape) == (2 if operator == "dense" else 3)
        and a.dtype in ("float16", "float32", "float64")
        and all(size for shape in sizes for size in shape)
        and all((size or 0) >= _SMALLEST_TILED_SIZE for shape in sizes for size in shape[-2:])
    )


@dataclass(frozen=True)
class _Product:
    """A product of two batches of matrices, either of which may be transposed first."""

    swap_a: bool
    swap_b: bool
    dtype: str

    def on_rocblas(self, operands: Tensors) -> te.Tensor:
        return te.extern(
            self._shape(*operands),
            list(operands),
            lambda ins, outs: tvm.tir.call_packed(
                MATMUL_FUNCTION, *ins, *outs, int(self.swap_a), int(self.swap_b)
            ),
            dtype=self.dtype,
            name="rocblas_product",
        )

    def by_element(self, operands: Tensors) -> te.Tensor:
        """Computes it with a thread for each element, which suits any shape and type."""
        a, b = operands
        k = te.reduce_axis((0, a.shape[-2 if self.swap_a else -1]), "k")

        def factor(tensor: te.Tensor, batch: list[Size], last: list[Size]) -> Size:
            sizes = tensor.shape[: len(tensor.shape) - len(last)]
            own = zip(sizes, batch[len(batch) - len(sizes) :], strict=True)
            at = [te.min(index, size - 1) for size, index in own]  # A size of 1 is broadcast.
            return tensor(*at, *last).astype(self.dtype)

        def element(*at: Size) -> Size:
            *batch, column = at
            in_a: list[Size] = [batch.pop(), k] if len(a.shape) > 1 else [k]
            left = factor(a, batch, in_a[::-1] if self.swap_a else in_a)
            right = factor(b, batch, [column, k] if self.swap_b else [k, column])
            return te.sum(left * right, axis=k)

        return te.compute(self._shape(a, b), element, name="product")

    def _shape(self, a: te.Tensor, b: te.Tensor) -> list[Size]:
        rows = [a.shape[-1 if self.swap_a else -2]] if len(a.shape) > 1 else []
        batches = [list(tensor.shape)[:-2] for tensor in (a, b)]
        rank = max(map(len, batches))
        padded = [[1] * (rank - len(batch)) + batch for batch in batches]
        return [*map(_broadcast, *padded), *rows, b.shape[-2 if self.swap_b else -1]]


def _broadcast(first: Size, second: Size) -> Size:
    for size, other in ((first, second), (second, first)):
        if isinstance(size, int | tvm.tir.IntImm):
            return other if int(size) == 1 else size
    return te.max(first, second)
