"""Raises what kernels have found wrong when Python waits for them.

This TVM has its own ROCm runtime, whose waits do not read our flags. Behind RPC nobody looks at
them, so there the run itself waits and raises the error.
"""

import ctypes
import functools

import tvm
from tvm.contrib.graph_executor import GraphModule
from tvm.runtime import Device as TvmDevice
from tvm.runtime.ndarray import NDArray

from ..tvm_compat.types import Device, DeviceTensor
from .runtime import RAISE_FUNCTION

_REMOTE = 128  # TVM adds a multiple of this to the type of a device behind RPC.


def install() -> None:
    raise_fault = tvm.get_global_func(RAISE_FUNCTION)
    sync, numpy, copyto = TvmDevice.sync, NDArray.numpy, NDArray.copyto
    get_output = GraphModule.get_output

    def after_wait(device: Device, stream: ctypes.c_void_p | int | None = None) -> None:
        if device.device_type % _REMOTE == TvmDevice.kDLROCM:  # A session may be in this process.
            address = getattr(stream, "value", stream) or 0
            raise_fault(device.device_id, address)
            if not address:  # The caller means its own work, which may be on another stream.
                raise_fault(device.device_id)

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

    @functools.wraps(get_output)
    def checked_output(graph: GraphModule, index: int, out: DeviceTensor | None = None) -> object:
        result = get_output(graph, index, out)
        if out is not None and out.device.device_type == TvmDevice.kDLCPU:
            after_wait(get_output(graph, index).device)
        return result

    GraphModule.get_output = checked_output
    TvmDevice.sync, NDArray.numpy, NDArray.copyto = checked_sync, checked_numpy, checked_copyto
