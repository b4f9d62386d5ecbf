"""Runs a library on the graph executor of TVM 0.14 to 0.19."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tvm

from ..support.arrays import Array


def to_device(array: Array, device: Any) -> Any:
    return tvm.nd.empty(array.shape, array.dtype.name, device).copyfrom(_as_relay_has_it(array))


def to_numpy(tensor: Any) -> Array:
    return np.asarray(tensor.numpy()).view(str(tensor.dtype))


def _as_relay_has_it(array: Array) -> Array:
    return array.view("uint16") if array.dtype.name == "bfloat16" else array


class _GraphExecutor:
    def __init__(self, module: Any, device: Any) -> None:
        from tvm.contrib.graph_executor import GraphModule

        self._device = device
        self._graph = GraphModule(module["default"](device))

    def set_inputs(self, arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            if self._graph.get_input_index(name) >= 0:  # Relay drops an input that nothing reads.
                self._graph.set_input(name, _as_relay_has_it(array))

    def launch(self) -> None:
        self._graph.run()

    def time_launches(self, count: int) -> list[float]:
        timer = self._graph.module.time_evaluator("run", self._device, number=1, repeat=count)
        return list(timer().results)

    def outputs(self) -> list[Array]:
        return [to_numpy(self._graph.get_output(i)) for i in range(self._graph.get_num_outputs())]


def load(module: Any, device: Any) -> _GraphExecutor:
    return _GraphExecutor(module, device)
