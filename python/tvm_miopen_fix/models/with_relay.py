"""Compiling and running with TVM 0.14 to 0.19."""

import importlib.util
import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import tvm

from ..errors import SetupError
from .generation import INSTALL_ONNX_FOR_RELAY
from .interface import Array

if TYPE_CHECKING:
    import onnx

NAME = "relay"
NEEDS_STATIC_SHAPES = True  # The graph executor plans its memory when it is compiled.


def import_model(model: "onnx.ModelProto") -> Any:
    from tvm import relay

    if importlib.util.find_spec("onnx.mapping") is None:
        raise SetupError(f"Relay's importer needs an older onnx. {INSTALL_ONNX_FOR_RELAY}")
    module, _ = relay.frontend.from_onnx(model, freeze_params=True)
    return module


def build(imported: Any, target: Any) -> Any:
    from tvm import relay

    # Relay would download tuning logs for its own kernels, and fail where there is no network.
    os.environ.setdefault("TOPHUB_LOCATION", "NONE")
    logging.getLogger("autotvm").setLevel(logging.ERROR)
    with tvm.transform.PassContext(opt_level=3):
        return relay.build(imported, target=target)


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
