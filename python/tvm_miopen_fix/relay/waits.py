"""Raises what kernels have found wrong when Python waits for them.

This TVM has its own ROCm runtime, whose waits do not read our flags.
"""

import ctypes
import functools

import tvm
from tvm.runtime import Device as TvmDevice
from tvm.runtime.ndarray import NDArray

from ..tvm_compat.types import Device, DeviceTensor
from .runtime import RAISE_FUNCTION

_REMOTE = 128  # TVM adds a multiple of this to the type of a device behind RPC.


def install() -> None:
    raise_fault = tvm.get_global_func(RAISE_FUNCTION)
    sync, numpy, copyto = TvmDevice.sync, NDArray.numpy, NDArray.copyto

    def after_wait(device: Device, stream: ctypes.c_void_p | int | None = None) -> None:
        if device.device_type == TvmDevice.kDLROCM:
            address = getattr(stream, "value", stream) or 0
            raise_fault(device.device_id, address)
            if not address:  # The caller means its own work, which may be on another stream.
                raise_fault(device.device_id)
        elif device.device_type % _REMOTE == TvmDevice.kDLROCM:
            _raise_remote_fault(device)

    @functools.wraps(sync)
    def checked_sync(device: Device, stream: ctypes.c_void_p | None = None) -> None:
        sync(device, stream)
        after_wait(device, stream)

    @functools.wraps(numpy)
    def checked_numpy(tensor: DeviceTensor) -> object:
        array = numpy(tensor)
        after_wait(tensor.device)
        return array

    @functools.wraps(copyto)
    def checked_copyto(tensor: DeviceTensor, *args: object, **kwargs: object) -> object:
        copy = copyto(tensor, *args, **kwargs)
        if copy.device.device_type == TvmDevice.kDLCPU:
            after_wait(tensor.device)
        return copy

    TvmDevice.sync, NDArray.numpy, NDArray.copyto = checked_sync, checked_numpy, checked_copyto


def _raise_remote_fault(device: Device) -> None:
    """Only the device that an RPC session has made knows its session. That of a tensor does not."""
    try:
        raise_fault = device._rpc_sess.get_function(RAISE_FUNCTION)
    except AttributeError:  # Also if the server lacks our runtime, and so runs no checks.
        return
    raise_fault(device.device_id)
