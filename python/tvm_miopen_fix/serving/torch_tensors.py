"""PyTorch's tensors as a session needs them. DLPack alone refuses many of them."""

import sys
from typing import Any

import ml_dtypes
import numpy as np

from ..support.arrays import Array


def without_gradient(value: Any) -> Any:
    """Returns a PyTorch tensor detached, in the same memory, and any other value as it is."""
    return value.detach() if _is_tensor(value) else value


def readable(value: Any) -> Any:
    """Returns a PyTorch tensor as an array or a contiguous GPU tensor, and any other as it is."""
    if not _is_tensor(value):
        return value
    import torch

    tensor = value.detach().resolve_neg()
    if not tensor.is_cpu:
        return tensor.contiguous()
    if tensor.dtype is torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def from_array(array: Array) -> Any:
    """Returns a PyTorch tensor in the array's memory."""
    import torch

    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
