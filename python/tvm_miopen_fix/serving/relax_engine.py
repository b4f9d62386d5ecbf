"""Serves requests on TVM 0.25 and later, through the session of src/runtime/relax/session."""

from dataclasses import asdict
from typing import cast

import numpy as np
import tvm_ffi

from ..library.manifest import Manifest
from ..support.arrays import Array
from ..tvm_compat.types import Device, DeviceTensor, PackedFunction, RuntimeModule, TvmObject
from .engine import Engine, GraphOptions, Status, Tensors, require_on_gpu
from .torch_tensors import without_gradient


def _function(name: str) -> PackedFunction:
    function = tvm_ffi.get_global_func(f"tvm_miopen_fix.session.{name}")
    function.release_gil = False  # These are too quick to be worth a switch of threads.
    return cast(PackedFunction, function)


_borrow, _address, _type_name = map(_function, ("borrow", "address", "type_name"))
_borrow_gpu, _exchange_device = map(_function, ("borrow_gpu", "exchange_device"))


def borrow_gpu_memory(address: int, shape: tuple[int, ...], dtype: str, gpu: int) -> DeviceTensor:
    """Returns a tensor in memory that stays its owner's."""
    return cast(DeviceTensor, _borrow_gpu(address, shape, tvm_ffi.dtype(dtype), gpu))


class _HostBytes:
    """Shows a tensor's memory to NumPy, whose own DLPack has no bfloat16."""

    def __init__(self, tensor: DeviceTensor, dtype: np.dtype[np.generic]) -> None:
        self._tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (_address(tensor), False),
            "shape": tuple(tensor.shape),
            "typestr": f"|V{dtype.itemsize}",
        }


def _as_array(tensor: DeviceTensor) -> Array:
    dtype = np.dtype(_type_name(tensor))  # Several times quicker than tensor.dtype.
    array: Array = np.asarray(_HostBytes(tensor, dtype)).view(dtype)
    return array


class RelaxEngine(Engine):
    def __init__(
        self, module: RuntimeModule, device: Device, manifest: Manifest, graphs: GraphOptions
    ) -> None:
        open_module = tvm_ffi.get_global_func("tvm_miopen_fix.session.open_module")
        specs = ([asdict(spec) for spec in end] for end in (manifest.inputs, manifest.outputs))
        parts = open_module(module, *specs, device.index, graphs.max_graphs, graphs.replay)
        self._run, self._status, self._close = parts["run"], parts["status"], parts["close"]
        self._queue = parts["queue"]
        self._run.release_gil = self._queue.release_gil = self._close.release_gil = True
        self.device = device
        self._types = {spec.name: tvm_ffi.dtype(spec.dtype) for spec in manifest.inputs}
        self._names = [spec.name for spec in manifest.outputs]

    def run(self, inputs: Tensors, out: Tensors, on_device: bool) -> Tensors:
        tensors = {
            name: _borrow(value.ctypes.data, value.shape, self._types[name])
            if isinstance(value, np.ndarray)
            else value
            for name, value in inputs.items()
        }
        results = self._run(tensors, out, on_device)
        return {
            name: results[name] if on_device or name in out else _as_array(results[name])
            for name in self._names
        }

    def queue(self, inputs: Tensors, weights: Tensors, out: Tensors, stream: int) -> None:
        def imported(name: str, tensor: TvmObject) -> DeviceTensor:
            if isinstance(tensor, tvm_ffi.Tensor):
                return cast(DeviceTensor, tensor)
            require_on_gpu(f"The tensor for {name!r}", tensor, self.device.index)
            return self._import_for(stream, without_gradient(tensor))

        groups = ({n: imported(n, t) for n, t in each.items()} for each in (inputs, weights, out))
        self._queue(*groups, stream)

    def import_tensor(self, tensor: TvmObject) -> DeviceTensor:
        return self._import_for(tvm_ffi.get_raw_stream(self.device), tensor)

    def status(self) -> Status:
        return Status(**self._status())

    def close(self) -> None:
        self._close()

    def _import_for(self, stream: int, tensor: TvmObject) -> DeviceTensor:
        """PyTorch gives out a tensor only while its GPU is the thread's current one."""
        previous = _exchange_device(self.device.index)
        try:
            return cast(DeviceTensor, tvm_ffi.from_dlpack(tensor.__dlpack__(stream=stream)))
        finally:
            _exchange_device(previous)
