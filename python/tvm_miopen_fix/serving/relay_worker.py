"""What one request needs on TVM 0.14 to 0.19: a stream, and a graph executor on shared weights."""

import ctypes
import json
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import tvm
from tvm._ffi.base import _LIB, check_call
from tvm.contrib.graph_executor import GraphModule

from ..library.signature import TensorSpec, format_shape
from ..support.arrays import Array
from ..tvm_compat.types import Device, DeviceTensor, RuntimeModule
from .engine import Tensors

_create, _destroy, _enter, _leave, current_stream = (
    tvm.get_global_func(f"tvm_miopen_fix.stream.{name}")
    for name in ("create", "destroy", "enter", "leave", "current")
)


class Program:
    """A library with its weights on one GPU."""

    def __init__(self, factory: RuntimeModule, device: Device) -> None:
        self.device = device
        self._graph = str(factory["get_graph_json"]())
        self._kernels = factory.imported_modules[0]
        graph = json.loads(self._graph)
        storage_ids = graph["attrs"]["storage_id"][1]
        weights = {str(name): value for name, value in factory["get_graph_params"]().items()}
        self._weights_by_storage = {}
        self.input_indices: dict[str, int] = {}
        # In a stored library an input may have a weight's name. Weights come last.
        for index, node in reversed(list(enumerate(graph["arg_nodes"]))):
            name = graph["nodes"][node]["name"]
            if name in weights:
                storage = storage_ids[graph["node_row_ptr"][node]]
                self._weights_by_storage[storage] = weights.pop(name).copyto(device)
            else:
                self.input_indices[name] = index

    def new_executor(self) -> Any:
        # TVM's share_params would leave each executor with its own, unused copy.
        weights, device = self._weights_by_storage, self.device
        module = tvm.get_global_func("tvm.graph_executor.create")(
            self._graph,
            self._kernels,
            lambda _module, storage, *_: weights.get(storage),
            device.device_type,
            device.device_id,
        )
        return GraphModule(module)


class Worker:
    """A stream and a graph executor, for one thread at a time."""

    def __init__(self, program: Program, outputs: tuple[TensorSpec, ...]) -> None:
        self._device = program.device
        self._executor = program.new_executor()
        self._inputs = {
            name: self._executor.get_input(index) for name, index in program.input_indices.items()
        }
        self._results = {spec: self._executor.get_output(i) for i, spec in enumerate(outputs)}
        self._handle = _create(self._device.device_id)
        self._finalizer = weakref.finalize(self, _destroy, self._handle, self._device.device_id)
        self._finalizer.atexit = False  # A daemon thread may still be using it.

    def run(self, inputs: Tensors, out: Tensors, on_device: bool) -> Tensors:
        outputs = {
            spec.name: self._destination(spec, result, out.get(spec.name), on_device)
            for spec, result in self._results.items()
        }
        with self._on_own_stream() as stream:
            for name, place in self._inputs.items():  # Relay drops an input that nothing reads.
                _queue_copy(inputs[name], place, stream)
            self._executor.run()
            for spec, result in self._results.items():
                _queue_copy(result, outputs[spec.name], stream)
        return outputs

    def close(self) -> None:
        self._finalizer()
        self._executor = None
        self._inputs, self._results = {}, {}

    def _destination(
        self, spec: TensorSpec, result: DeviceTensor, given: DeviceTensor | None, on_device: bool
    ) -> Array | DeviceTensor:
        if given is None and on_device:
            return cast(DeviceTensor, tvm.nd.empty(result.shape, result.dtype, self._device))
        if given is None:
            return np.empty(result.shape, str(result.dtype))
        if (given.dtype, given.shape) != (result.dtype, result.shape):
            raise ValueError(
                f"The tensor given for output {spec.name!r} is {given.dtype} "
                f"{format_shape(given.shape)}, but the model gives {result.dtype} "
                f"{format_shape(result.shape)}."
            )
        return given

    @contextmanager
    def _on_own_stream(self) -> Iterator[ctypes.c_void_p]:
        """Follows the caller's stream, and waits for its own at the end."""
        callers_stream = ctypes.c_void_p(current_stream())
        if callers_stream:  # Ours takes turns with the null stream by itself.
            self._device.sync(callers_stream)
        stream = _enter(self._handle)
        try:
            self._device.set_raw_stream(stream)
            yield stream
        finally:
            _leave(self._handle)
            self._device.set_raw_stream(callers_stream)
            self._device.sync(stream)


def _queue_copy(
    source: Array | DeviceTensor, target: Array | DeviceTensor, stream: ctypes.c_void_p
) -> None:
    """TVM's own methods copy on the null stream, which would wait for all other requests."""
    if 0 not in source.shape:
        check_call(_LIB.TVMArrayCopyFromTo(_handle_of(source), _handle_of(target), stream))


def _handle_of(value: Array | DeviceTensor) -> object:
    if not isinstance(value, np.ndarray):
        return value.handle
    description, _shape = tvm.nd.numpyasarray(value.reshape(-1).view("uint8"))
    return ctypes.pointer(description)  # It keeps the shape alive.
