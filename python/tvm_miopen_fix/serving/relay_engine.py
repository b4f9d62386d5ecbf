"""Serves requests on TVM 0.14 to 0.19, through the session of src/runtime/contrib/miopen."""

import json
import math
from typing import cast

import ml_dtypes  # noqa: F401 - teaches NumPy the name "bfloat16"
import numpy as np
import tvm

from ..library.manifest import Manifest
from ..library.signature import format_shape
from ..support.arrays import Array
from ..tvm_compat.errors import summarise
from ..tvm_compat.types import Device, DeviceTensor, RuntimeModule, TvmObject
from .engine import Engine, Status, Tensors

_open = tvm.get_global_func("tvm_miopen_fix.session.open")
_current_stream = tvm.get_global_func("tvm_miopen_fix.stream.current")


class _Graph:
    """What a graph executor's JSON says about its tensors, and which of them are weights."""

    def __init__(self, factory: RuntimeModule) -> None:
        self.text = str(factory["get_graph_json"]())
        graph = json.loads(self.text)
        storages, dtypes, shapes = (graph["attrs"][k][1] for k in ("storage_id", "dltype", "shape"))
        dtypes = ["bool" if dtype == "uint1" else dtype for dtype in dtypes]
        starts = graph["node_row_ptr"]  # Where each node's results begin among all tensors.
        results = [starts[node] + index for node, index, *_ in graph["heads"]]
        self.outputs = [(dtypes[entry], tuple(shapes[entry])) for entry in results]

        self.bytes_by_storage: dict[int, int] = {}
        for storage, dtype, shape in zip(storages, dtypes, shapes, strict=True):
            size = math.prod(shape) * math.ceil(tvm.DataType(dtype).bits / 8)
            self.bytes_by_storage[storage] = max(size, self.bytes_by_storage.get(storage, 0))

        weights = {str(name): value for name, value in factory["get_graph_params"]().items()}
        self.weights_by_storage = {}
        self.input_indices: dict[str, int] = {}  # Relay drops an input that nothing reads.
        # In a stored library an input may have a weight's name. Weights come last.
        for index, node in reversed(list(enumerate(graph["arg_nodes"]))):
            name = graph["nodes"][node]["name"]
            if name in weights:
                self.weights_by_storage[storages[starts[node]]] = weights.pop(name)
            else:
                self.input_indices[name] = index


class RelayEngine(Engine):
    def __init__(self, module: RuntimeModule, device: Device, manifest: Manifest) -> None:
        graph, kernels = _Graph(module), module.imported_modules[0]
        weights = {key: value.copyto(device) for key, value in graph.weights_by_storage.items()}
        self.device = device
        self._inputs = list(graph.input_indices)
        self._outputs = list(zip(manifest.outputs, graph.outputs, strict=True))
        self._weight_bytes = sum(graph.bytes_by_storage[storage] for storage in weights)
        self._borrowed = [kernels, weights]  # By the session, until it is closed.
        self._session = _open(
            device.device_id,
            graph.text,
            kernels,
            sum(graph.bytes_by_storage.values()) - self._weight_bytes,
            len(self._inputs),
            *graph.input_indices.values(),
            *(part for pair in weights.items() for part in pair),
        )

    def run(self, inputs: Tensors, out: Tensors, on_device: bool) -> Tensors:
        outputs = [
            (spec.name, self._destination(spec.name, *result, out.get(spec.name), on_device))
            for spec, result in self._outputs
        ]
        tensors = [*(inputs[name] for name in self._inputs), *(tensor for _, tensor in outputs)]
        self._session("run", *(t.ctypes.data if isinstance(t, np.ndarray) else t for t in tensors))
        return dict(outputs)

    def import_tensor(self, tensor: TvmObject) -> DeviceTensor:
        try:
            return cast(
                DeviceTensor, tvm.nd.from_dlpack(tensor.__dlpack__(stream=_current_stream()))
            )
        except tvm.TVMError as error:
            raise ValueError(
                f"TVM cannot take this tensor ({summarise(error)}). Pass a contiguous copy."
            ) from error

    def status(self) -> Status:
        return Status(
            "ordinary",
            "graphs need TVM 0.25 or later",
            streams=self._session("streams"),
            device_bytes=self._weight_bytes + self._session("bytes"),
        )

    def close(self) -> None:
        self._session("close")
        self._borrowed, self._weight_bytes = [], 0

    def _destination(
        self,
        name: str,
        dtype: str,
        shape: tuple[int, ...],
        given: DeviceTensor | None,
        on_device: bool,
    ) -> Array | DeviceTensor:
        if given is None and on_device:
            return cast(DeviceTensor, tvm.nd.empty(shape, dtype, self.device))
        if given is None:
            return np.empty(shape, dtype)
        if (given.dtype, given.shape) != (dtype, shape):
            raise ValueError(
                f"The tensor given for output {name!r} is {given.dtype} "
                f"{format_shape(given.shape)}, but the model gives {dtype} {format_shape(shape)}."
            )
        return given
