"""Queues a request whose tensors are in the memory of PyTorch's ROCm build."""

import functools
from collections.abc import Mapping

import torch

from ...serving.session import Session
from ...tvm_compat.types import DeviceTensor

Tensors = Mapping[str, torch.Tensor]


def queue(
    session: Session, gpu: int, stream: int, inputs: Tensors, weights: Tensors, out: Tensors
) -> None:
    """Calls `Session.queue` with contiguous tensors on that GPU.

    PyTorch may reuse their memory as soon as this returns, but only on the stream, whose later work
    follows the request.
    """

    def views(tensors: Tensors) -> dict[str, DeviceTensor]:
        return {name: _view(t.data_ptr(), t.shape, t.dtype, gpu) for name, t in tensors.items()}

    session.queue(views(inputs), views(out), stream, weights=views(weights))


@functools.lru_cache(maxsize=1 << 14)  # A network has hundreds of weights, which seldom move.
def _view(address: int, shape: torch.Size, dtype: torch.dtype, gpu: int) -> DeviceTensor:
    from ...serving.relax_engine import borrow_gpu_memory  # TVM must have been imported.

    return borrow_gpu_memory(address, tuple(shape), str(dtype).removeprefix("torch."), gpu)
