"""Keeps matrix products working on targets that name rocBLAS beside MIOpen.

TVM's rocBLAS runtime has float32 only, yet its strategies send it every type, and fail on sizes
that are known only at run time.
"""

from collections.abc import Callable

from tvm import relay, topi
from tvm.contrib import rocblas
from tvm.target import Target

from ..tvm_compat.types import TvmObject
from .hooks import Strategy, Tensors, hook_strategy, single_strategy, static_shape


def install() -> None:
    hook_strategy("dense", _choose_dense)
    hook_strategy("batch_matmul", _choose_batch_matmul)
    relay.op.strategy.einsum_strategy.register("rocm", _einsum_strategy, override=True)


def _einsum_strategy(
    attrs: TvmObject, _inputs: Tensors, _out_type: TvmObject, _target: Target
) -> Strategy:
    """TVM's schedule leaves the sum on the host once anything is fused after it, such as a cast."""
    return single_strategy("einsum.rocm", lambda tensors: topi.einsum(attrs.equation, *tensors))


def _rocblas_takes(inputs: Tensors, out_type: TvmObject) -> bool:
    dtypes = {tensor.dtype for tensor in (*inputs, out_type)}
    return "rocblas" in Target.current().libs and dtypes == {"float32"}


def _choose_dense(
    _attrs: TvmObject, inputs: Tensors, out_type: TvmObject, tvm_kernels: Callable[[], Strategy]
) -> Strategy:
    if not _rocblas_takes(inputs, out_type):
        return tvm_kernels()
    return single_strategy("dense.rocblas", lambda tensors: rocblas.matmul(*tensors, transb=True))


def _choose_batch_matmul(
    attrs: TvmObject, inputs: Tensors, out_type: TvmObject, tvm_kernels: Callable[[], Strategy]
) -> Strategy:
    first_batch, second_batch = (static_shape(tensor)[0] for tensor in inputs)
    usual_form = attrs.transpose_b and not attrs.transpose_a and first_batch == second_batch
    if not (usual_form and _rocblas_takes(inputs, out_type)):
        return tvm_kernels()
    return single_strategy(
        "batch_matmul.rocblas", lambda tensors: rocblas.batch_matmul(*tensors, transb=True)
    )
