"""Copies between NumPy's arrays and TVM's tensors, on either generation."""

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np

from ..support.arrays import Array
from .releases import has_relay_tvm
from .types import Device, DeviceTensor


def to_device(array: Array, device: Device) -> DeviceTensor:
    import tvm

    if has_relay_tvm():  # It takes and gives bfloat16 as uint16.
        bits = array.view("uint16") if array.dtype.name == "bfloat16" else array
        tensor: DeviceTensor = tvm.nd.empty(array.shape, array.dtype.name, device).copyfrom(bits)
    else:
        tensor = tvm.runtime.tensor(array, device)
    return tensor


def to_numpy(tensor: DeviceTensor) -> Array:
    return np.asarray(tensor.numpy()).view(str(tensor.dtype))
