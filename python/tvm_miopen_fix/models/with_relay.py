"""Compiling and running with TVM 0.14 to 0.19."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .interface import Array
from .manifest import Manifest

if TYPE_CHECKING:
    import onnx

NAME = "relay"
NEEDS_STATIC_SHAPES = True  # The graph executor plans its memory when it is compiled.


def import_model(model: "onnx.ModelProto") -> Any:
    from tvm import relay

    module, _ = relay.frontend.from_onnx(model, freeze_params=True)
    return module


def build(imported: Any, target: Any) -> Any:
    from tvm import autotvm, relay, transform

    # With a dispatch context of our own, Relay does not try to download tuning logs.
    untuned = autotvm.apply_history_best([])
    logging.getLogger("autotvm").setLevel(logging.ERROR)
    with untuned, transform.PassContext(opt_level=3):
        return relay.build(imported, target=target)


class _GraphExecutor:
    def __init__(self, module: Any, device: Any, manifest: Manifest) -> None:
        from tvm.contrib.graph_executor import GraphModule

        self._device = device
        self._dtypes = [spec.dtype for spec in manifest.outputs]
        self._graph = GraphModule(module["default"](device))

    def set_inputs(self, arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            if self._graph.get_input_index(name) >= 0:  # Relay drops an input that nothing reads.
                # Relay's NumPy side has bfloat16 as 16-bit integers.
                bits = array.view("uint16") if array.dtype.name == "bfloat16" else array
                self._graph.set_input(name, bits)

    def launch(self) -> None:
        self._graph.run()

    def time_launches(self, count: int) -> list[float]:
        timer = self._graph.module.time_evaluator("run", self._device, number=1, repeat=count)
        return list(timer().results)

    def outputs(self) -> list[Array]:
        arrays = [self._graph.get_output(index).numpy() for index in range(len(self._dtypes))]
        return [
            array.view(dtype) if dtype == "bfloat16" else array
            for array, dtype in zip(arrays, self._dtypes, strict=True)
        ]


def load(module: Any, device: Any, manifest: Manifest) -> _GraphExecutor:
    return _GraphExecutor(module, device, manifest)
